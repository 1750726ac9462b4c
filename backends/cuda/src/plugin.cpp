// The cuda backend: IR to CUDA C++, NVRTC to machine code, and the driver API to run it.

#include "architecture.hpp"
#include "device.hpp"
#include "nvrtc.hpp"
#include "source.hpp"

namespace kiln::cuda {
namespace {

class CudaGenerator final : public CodeGenerator {
 public:
  std::string version() const override { return nvrtc_version(); }
  std::vector<Target> targets() const override { return named_targets(); }
  std::vector<std::string> formats() const override { return {"cuda", "ptx", "resources"}; }

  std::string compile(const ir::Function& function, const Target& target) const override {
    return run_nvrtc(cuda_source(function, target), target.architecture, NvrtcOutput::cubin);
  }

  std::string emit(const ir::Function& function, const Target& target, std::string_view format) const override {
    std::string source = cuda_source(function, target);
    if (format == "cuda") return source;
    return run_nvrtc(source, target.architecture, format == "ptx" ? NvrtcOutput::ptx : NvrtcOutput::resource_report);
  }
};

class CudaBackend final : public Backend {
 public:
  std::string name() const override { return "cuda"; }
  const CodeGenerator& code_generator() override { return generator_; }

  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> devices = list_devices();
    nvrtc_version();  // a device is of no use without the compiler
    return devices;
  }

  std::unique_ptr<Device> open(int index) override { return open_device(index); }

 private:
  CudaGenerator generator_;
};

}  // namespace
}  // namespace kiln::cuda

extern "C" [[gnu::visibility("default")]] kiln::Plugin kiln_plugin() {
  return {kiln::backend_abi_version, []() -> kiln::Backend* { return new kiln::cuda::CudaBackend; }};
}
