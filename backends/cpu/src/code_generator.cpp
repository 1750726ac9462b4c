#include "code_generator.hpp"

#include <llvm-c/Analysis.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <map>
#include <mutex>

#include "emitter.hpp"

namespace kiln::cpu {
namespace {

// The emitter has vectorised the code already, so LLVM's usual pipeline would spend most of its time on nothing.
constexpr const char* passes = "function(sroa,early-cse,adce,simplifycfg,loop(loop-deletion))";

constexpr std::array llvm_options{
    "kiln",
    "-disable-machine-sink",  // it moves a chain of sums past every check on the way, and spills all their terms
    "-disable-post-ra",
    "-grow-region-complexity-budget=500",  // or else allocating registers takes time quadratic in the checks
};

// Past this, some of LLVM's optimisations take too long whatever the options.
constexpr unsigned max_optimized_blocks = 20'000;

using Machine = Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine>;

Machine make_machine(const Target& target, LLVMCodeGenOptLevel level) {
  const std::string triple(isa_of(target).triple);
  LLVMTargetRef family = nullptr;
  if (char* message = nullptr; LLVMGetTargetFromTriple(triple.c_str(), &family, &message) != 0) {
    fail(ErrorKind::unavailable, "this LLVM cannot compile for {}: {}", target.name(), take(message));
  }
  const std::string processor = processor_of(target), features = features_of(target);
  return Machine(LLVMCreateTargetMachine(family, triple.c_str(), processor.c_str(), features.c_str(), level,
                                         LLVMRelocPIC, LLVMCodeModelSmall));
}

/// A machine is slow to set up, and serves one compilation at a time.
class MachinePool {
 public:
  Machine take(const Target& target) {
    {
      const std::lock_guard lock(mutex_);
      if (auto idle = idle_.extract(key(target))) return std::move(idle.mapped());
    }
    return make_machine(target, LLVMCodeGenLevelDefault);
  }

  void give_back(const Target& target, Machine machine) {
    const std::lock_guard lock(mutex_);
    idle_.emplace(key(target), std::move(machine));
  }

 private:
  static std::string key(const Target& target) { return target.name() + " " + target.options; }

  std::mutex mutex_;
  std::multimap<std::string, Machine> idle_;
};

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  char* message = nullptr;
  const bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message) != 0;
  if (const std::string faults = take(message); is_broken) fail(ErrorKind::internal, "invalid LLVM IR: {}", faults);
  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(LLVMCreatePassBuilderOptions());
  check(LLVMRunPasses(module, passes, machine, options.get()));
}

std::string generate(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type) {
  LLVMMemoryBufferRef output = nullptr;
  if (char* message = nullptr; LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &output) != 0) {
    fail(ErrorKind::internal, "LLVM failed: {}", take(message));
  }
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> owner(output);
  return {LLVMGetBufferStart(output), LLVMGetBufferSize(output)};
}

class CpuCodeGenerator : public CodeGenerator {
 public:
  std::string version() const override {
    unsigned major = 0, minor = 0, patch = 0;
    LLVMGetVersion(&major, &minor, &patch);
    return fmt::format("entry {}, LLVM {}.{}.{}", entry_version, major, minor, patch);
  }

  std::vector<Target> targets() const override { return named_targets(); }

  std::string compile(const ir::Function& function, const Target& target) const override {
    return translate(function, target, LLVMObjectFile);
  }

  std::vector<std::string> formats() const override { return {"llvm", "asm"}; }

  std::string emit(const ir::Function& function, const Target& target, std::string_view format) const override {
    if (format == "llvm") return translate(function, target, std::nullopt);
    if (format == "asm") return translate(function, target, LLVMAssemblyFile);
    fail(ErrorKind::invalid_argument, "the cpu backend has the formats llvm and asm, not '{}'", format);
  }

 private:
  /// With no type of file, it stops at LLVM IR.
  std::string translate(const ir::Function& function, const Target& target,
                        std::optional<LLVMCodeGenFileType> type) const {
    Machine machine = machines_.take(target);
    const Owned<LLVMContextRef, LLVMContextDispose> context(LLVMContextCreate());
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("kiln", context.get());
    const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(LLVMCreateTargetDataLayout(machine.get()));
    LLVMSetModuleDataLayout(module, layout.get());
    LLVMSetTarget(module, take(LLVMGetTargetMachineTriple(machine.get())).c_str());

    emit_kernel(module, function, target);
    optimize(module, machine.get());
    const bool is_huge = LLVMCountBasicBlocks(LLVMGetNamedFunction(module, entry_symbol)) > max_optimized_blocks;
    const Machine hasty = is_huge ? make_machine(target, LLVMCodeGenLevelNone) : nullptr;
    std::string result =
        type ? generate(module, (is_huge ? hasty : machine).get(), *type) : take(LLVMPrintModuleToString(module));
    machines_.give_back(target, std::move(machine));
    return result;
  }

  mutable MachinePool machines_;
};

}  // namespace

std::unique_ptr<CodeGenerator> make_code_generator() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMParseCommandLineOptions(llvm_options.size(), llvm_options.data(), "");
  return std::make_unique<CpuCodeGenerator>();
}

}  // namespace kiln::cpu
