// The floor of an NVIDIA GPU: the driver's copy, and its launch.
#include "cuda.hpp"

#include <array>

#include "bare_launch.hpp"
#include "peer.hpp"

namespace kiln::bench {
namespace {

constexpr const char* saxpy_ptx = R"(
.version 7.0
.target sm_75
.address_size 64
.entry saxpy(.param .f32 a, .param .u64 x, .param .u64 y) {
  .reg .u32 thread;
  .reg .u64 from, to;
  .reg .f32 factor, term, sum;
  mov.u32 thread, %tid.x;
  ld.param.f32 factor, [a];
  ld.param.u64 from, [x];
  ld.param.u64 to, [y];
  mad.wide.u32 from, thread, 4, from;
  mad.wide.u32 to, thread, 4, to;
  ld.global.f32 term, [from];
  ld.global.f32 sum, [to];
  fma.rn.f32 sum, factor, term, sum;
  st.global.f32 [to], sum;
})";

class Driver final : public Peer {
 public:
  explicit Driver(CUstream stream) : stream_(stream) {}

  Candidates plain_copies(const void* from, void* to, i64 bytes) override {
    const auto source = reinterpret_cast<CUdeviceptr>(from);
    const auto destination = reinterpret_cast<CUdeviceptr>(to);
    return {{"cuMemcpyDtoD", [=, this] { check(cuMemcpyDtoDAsync(destination, source, bytes, stream_)); }}};
  }

 private:
  CUstream stream_;
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void* stream) { return new kiln::bench::Driver(kiln::bench::enter(stream)); }

void kiln_bare_launch(void* stream, float a, const void* x, void* y, int count, std::function<void()>& launch) {
  using kiln::bench::check;
  CUstream queue = kiln::bench::enter(stream);
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  check(cuModuleLoadData(&module, kiln::bench::saxpy_ptx));
  check(cuModuleGetFunction(&kernel, module, "saxpy"));
  launch = [=]() mutable {
    std::array<void*, 3> arguments{&a, static_cast<void*>(&x), static_cast<void*>(&y)};
    check(cuLaunchKernel(kernel, 1, 1, 1, count, 1, 1, 0, queue, arguments.data(), nullptr));
  };
}
