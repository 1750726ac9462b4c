// The cpu backend's door.

#include <fmt/format.h>

#include "allocation.hpp"
#include "code_generator.hpp"
#include "device.hpp"
#include "isa.hpp"

namespace kiln::cpu {
namespace {

class CpuBackend : public Backend {
 public:
  std::string name() const override { return "cpu"; }
  const CodeGenerator& code_generator() override { return *code_generator_; }

  std::vector<DeviceInfo> devices() override {
    const Target target = host_target();
    return {{fmt::format("{} with {}, {} thread{}", processor_of(target), target.architecture, target.cores,
                         target.cores == 1 ? "" : "s"),
             DeviceKind::cpu, physical_memory_bytes()}};
  }

  std::unique_ptr<Device> open(int) override { return open_device(); }

 private:
  std::unique_ptr<CodeGenerator> code_generator_ = make_code_generator();
};

}  // namespace
}  // namespace kiln::cpu

extern "C" [[gnu::visibility("default")]] kiln::Plugin kiln_plugin() {
  return {kiln::backend_abi_version, []() -> kiln::Backend* { return new kiln::cpu::CpuBackend; }};
}
