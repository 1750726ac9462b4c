// The floor of an NVIDIA GPU: the driver's copy.
#include "cuda.hpp"

#include "peer.hpp"

namespace kiln::bench {
namespace {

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
