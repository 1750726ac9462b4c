#include "linker.hpp"

#include <bit>
#include <future>

namespace kiln::cpu {

Linker::Linker() {
  LLVMOrcLLJITRef jit = nullptr;
  check(LLVMOrcCreateLLJIT(&jit, nullptr));
  jit_.reset(jit);
}

Linker::Image::Image(Linker& linker, std::string_view object) : library_(linker.acquire(), {&linker}) {
  const std::lock_guard lock(linker.mutex_);
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
  check(LLVMOrcLLJITAddObjectFile(linker.jit_.get(), library_.get(), buffer));
  entry = std::bit_cast<Entry>(linker.find(library_.get(), entry_symbol));
  scratch_bytes = *std::bit_cast<const i64*>(linker.find(library_.get(), scratch_symbol));
}

LLVMOrcJITDylibRef Linker::acquire() {
  const std::lock_guard lock(mutex_);
  if (!idle_.empty()) {
    LLVMOrcJITDylibRef library = idle_.back();
    idle_.pop_back();
    return library;
  }
  const std::string name = fmt::format("kernel{}", library_count_++);
  LLVMOrcJITDylibRef library =
      LLVMOrcExecutionSessionCreateBareJITDylib(LLVMOrcLLJITGetExecutionSession(jit_.get()), name.c_str());
  // LLVM calls the C library for what an instruction set lacks, such as `fmaf`.
  LLVMOrcDefinitionGeneratorRef process = nullptr;
  check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&process, '\0', nullptr, nullptr));
  LLVMOrcJITDylibAddGenerator(library, process);
  return library;
}

void Linker::release(LLVMOrcJITDylibRef library) {
  const std::lock_guard lock(mutex_);
  LLVMErrorRef error = LLVMOrcJITDylibClear(library);
  error == nullptr ? idle_.push_back(library) : LLVMConsumeError(error);
}

u64 Linker::find(LLVMOrcJITDylibRef library, const char* name) {
  using Answer = std::promise<std::pair<LLVMErrorRef, u64>>;
  const auto receive = [](LLVMErrorRef error, LLVMOrcCSymbolMapPairs symbols, std::size_t, void* answer) {
    static_cast<Answer*>(answer)->set_value({error, error == nullptr ? symbols[0].Sym.Address : 0});
  };
  const Owned<LLVMOrcSymbolStringPoolEntryRef, LLVMOrcReleaseSymbolStringPoolEntry> interned(
      LLVMOrcLLJITMangleAndIntern(jit_.get(), name));
  LLVMOrcCJITDylibSearchOrderElement order{library, LLVMOrcJITDylibLookupFlagsMatchExportedSymbolsOnly};
  LLVMOrcCLookupSetElement symbol{interned.get(), LLVMOrcSymbolLookupFlagsRequiredSymbol};
  Answer answer;
  LLVMOrcExecutionSessionLookup(LLVMOrcLLJITGetExecutionSession(jit_.get()), LLVMOrcLookupKindStatic, &order, 1,
                                &symbol, 1, receive, &answer);
  const auto [error, address] = answer.get_future().get();
  check(error);
  return address;
}

}  // namespace kiln::cpu
