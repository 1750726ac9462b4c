// Intel's MKL as a peer.
#include <mkl.h>

#include "cblas.hpp"

namespace kiln::bench {
namespace {

class Mkl final : public Peer {
  Candidates products(const Product& p, const void* a, const void* b, void* c) override {
    if (p.in == DType::bf16 && p.out == DType::f32 && fits_cblas(p)) {
      return {in_turn<MKL_BF16, f32>("MKL", cblas_gemm_bf16bf16f32, p, a, b, c)};
    }
    return cblas_products("MKL", p, a, b, c);
  }
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) {
  mkl_set_threading_layer(MKL_THREADING_GNU);  // the process has this OpenMP already
  return new kiln::bench::Mkl;
}
