// OpenBLAS as a peer.
#include <cblas.h>

#include "cblas.hpp"

namespace kiln::bench {
namespace {

class OpenBlas final : public Peer {
  Candidates products(const Product& product, const void* a, const void* b, void* c) override {
    // Its own batch call crashes on small matrices in 0.3.34, so each core takes whole products here.
    return cblas_products("OpenBLAS", product, a, b, c, [&]<class T>(T, auto gemm, auto /*batched_gemm*/) {
      return [spread = one_by_one<T>("", gemm, product, a, b, c, Batch::over_cores)] {
        const int threads = openblas_get_num_threads();
        openblas_set_num_threads(1);
        spread.run();
        openblas_set_num_threads(threads);
      };
    });
  }
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) { return new kiln::bench::OpenBlas; }
