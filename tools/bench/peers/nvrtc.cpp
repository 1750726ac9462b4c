// The same kernels as CUDA C++, compiled by NVRTC.
#include <nvrtc.h>

#include <map>

#include "cuda.hpp"
#include "kernel_source.hpp"

namespace kiln::bench {
namespace {

constexpr const char* opencl_in_cuda = R"(
#define __kernel extern "C" __global__
#define __global
#define __local __shared__
#define restrict __restrict__
#define INFINITY __int_as_float(0x7f800000)
#define barrier(fence) __syncthreads()
#define atomic_add atomicAdd
#define get_local_id(axis) (axis == 0 ? threadIdx.x : threadIdx.y)
#define get_group_id(axis) (axis == 0 ? blockIdx.x : blockIdx.y)
#define get_global_id(axis) (get_group_id(axis) * (axis == 0 ? SIDE : blockDim.y) + get_local_id(axis))
#define get_global_size(axis) (gridDim.x * SIDE)
)";

std::string compile(i64 side, int architecture) {
  const std::string text = fmt::format("#define SIDE {}\n{}{}", side, opencl_in_cuda, kernel_source);
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  const std::array options{target.c_str(), "--fmad=false"};
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, text.c_str(), "kernels.cu", 0, nullptr, nullptr);
  const bool has_compiled = nvrtcCompileProgram(program, options.size(), options.data()) == NVRTC_SUCCESS;
  std::size_t size = 0;
  (has_compiled ? nvrtcGetCUBINSize : nvrtcGetProgramLogSize)(program, &size);
  std::string output(size, '\0');
  (has_compiled ? nvrtcGetCUBIN : nvrtcGetProgramLog)(program, output.data());
  nvrtcDestroyProgram(&program);
  if (!has_compiled) fail(ErrorKind::device, "NVRTC refused the peer's kernels: {}", output);
  return output;
}

CUfunction find_function(const KernelCall& call) {
  static std::map<i64, CUmodule> modules;
  CUmodule& module = modules[call.group[0]];
  if (module == nullptr) {
    CUdevice device = 0;
    int major = 0, minor = 0;
    check(cuCtxGetDevice(&device));
    check(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    check(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    check(cuModuleLoadData(&module, compile(call.group[0], 10 * major + minor).data()));
  }
  CUfunction function = nullptr;
  check(cuModuleGetFunction(&function, module, call.name.c_str()));
  return function;
}

}  // namespace
}  // namespace kiln::bench

void kiln_kernel_peer(const kiln::bench::KernelCall& call, void* native_stream, std::function<void()>& launch) {
  using namespace kiln::bench;
  CUstream stream = enter(native_stream);
  launch = [stream, function = find_function(call), call = call]() mutable {
    std::vector<void*> arguments;
    arguments.reserve(call.arguments.size());
    for (auto& argument : call.arguments) {
      // A buffer starts with its pointer.
      arguments.push_back(std::visit([](auto& value) -> void* { return &value; }, argument));
    }
    check(cuLaunchKernel(function, call.groups[0], call.groups[1], 1, call.group[0], call.group[1], 1, 0, stream,
                         arguments.data(), nullptr));
  };
}
