// PoCL, the usual way to run GPU-style kernels on a CPU. It works in place on Kiln's memory.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <map>
#include <memory>
#include <span>

#include "kernel_source.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln::bench {
namespace {

void check(cl_int status) {
  if (status != CL_SUCCESS) fail(ErrorKind::device, "a call of OpenCL failed with {}", status);
}

/// Calls an OpenCL function whose last parameter takes its status.
auto create(auto function, auto... arguments) {
  cl_int status = CL_SUCCESS;
  const auto object = function(arguments..., &status);
  check(status);
  return object;
}

cl_device_id find_device() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  check(clGetPlatformIDs(platforms.size(), platforms.data(), &count));
  for (cl_platform_id platform : std::span(platforms).first(std::min<std::size_t>(count, platforms.size()))) {
    std::array<char, 256> name{};
    check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size(), name.data(), nullptr));
    cl_device_id device = nullptr;
    const bool is_pocl = std::string_view(name.data()) == "Portable Computing Language";
    if (is_pocl && clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr) == CL_SUCCESS) return device;
  }
  fail(ErrorKind::unavailable, "OpenCL has no CPU device of PoCL");
}

class Pocl {
 public:
  std::function<void()> prepare(const KernelCall& call) {
    const std::shared_ptr<_cl_kernel> kernel(create(clCreateKernel, program(call.group[0]), call.name.c_str()),
                                             clReleaseKernel);
    std::vector<std::shared_ptr<_cl_mem>> buffers;
    for (cl_uint index = 0; const auto& argument : call.arguments) {
      if (const auto* buffer = std::get_if<KernelCall::Buffer>(&argument)) {
        cl_mem memory = create(clCreateBuffer, context_, CL_MEM_USE_HOST_PTR, buffer->bytes, buffer->pointer);
        buffers.emplace_back(memory, clReleaseMemObject);
        check(clSetKernelArg(kernel.get(), index++, sizeof(cl_mem), static_cast<const void*>(&memory)));
      } else {
        std::visit([&](const auto& number) { check(clSetKernelArg(kernel.get(), index++, sizeof number, &number)); },
                   argument);
      }
    }
    const std::array<std::size_t, 2> group{static_cast<std::size_t>(call.group[0]),
                                           static_cast<std::size_t>(call.group[1])};
    const std::array<std::size_t, 2> threads{group[0] * call.groups[0], group[1] * call.groups[1]};
    return [this, kernel, buffers, group, threads] {
      check(
          clEnqueueNDRangeKernel(queue_, kernel.get(), 2, nullptr, threads.data(), group.data(), 0, nullptr, nullptr));
      check(clFinish(queue_));
    };
  }

 private:
  cl_program program(i64 side) {
    cl_program& program = programs_[side];
    if (program != nullptr) return program;
    const std::string text = fmt::format("#pragma OPENCL FP_CONTRACT OFF\n#define SIDE {}\n{}", side, kernel_source);
    const char* source = text.c_str();
    program = create(clCreateProgramWithSource, context_, 1, &source, nullptr);
    check(clBuildProgram(program, 1, &device_, "", nullptr, nullptr));
    return program;
  }

  cl_device_id device_ = find_device();
  cl_context context_ = create(clCreateContext, nullptr, 1, &device_, nullptr, nullptr);
  cl_command_queue queue_ = create(clCreateCommandQueueWithProperties, context_, device_, nullptr);
  std::map<i64, cl_program> programs_;
};

}  // namespace
}  // namespace kiln::bench

void kiln_kernel_peer(const kiln::bench::KernelCall& call, void*, std::function<void()>& launch) {
  static kiln::bench::Pocl pocl;
  launch = pocl.prepare(call);
}
