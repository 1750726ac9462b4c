// Intel's MKL as a peer.
#include <mkl.h>

#include "cblas.hpp"

namespace kiln::bench {
namespace {

class Mkl final : public Peer {
  Candidates products(const Product& p, const void* a, const void* b, void* c) override {
    if (p.in == DType::bf16 && p.out == DType::f32 && fits_cblas(p)) {
      return {one_by_one<MKL_BF16, f32>("MKL", cblas_gemm_bf16bf16f32, p, a, b, c)};
    }
    return cblas_products("MKL", p, a, b, c, [&]<class T>(T, auto /*gemm*/, auto batched_gemm) {
      return [=] {
        batched_gemm(CblasRowMajor, transpose_if(p.a_column_major), transpose_if(p.b_column_major), p.m, p.n, p.k,
                     factor<T, 1>(), static_cast<const T*>(a), p.a_pitch(), p.m * p.k, static_cast<const T*>(b),
                     p.b_pitch(), p.k * p.n, factor<T, 0>(), static_cast<T*>(c), p.n, p.m * p.n, p.batch);
      };
    });
  }
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) {
  mkl_set_threading_layer(MKL_THREADING_GNU);  // the process has this OpenMP already
  return new kiln::bench::Mkl;
}
