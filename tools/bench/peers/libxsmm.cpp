// LIBXSMM as a peer: a kernel made for one small shape, with the batch spread over all cores.
#include <libxsmm.h>

#include <algorithm>

#include "peer.hpp"

namespace kiln::bench {
namespace {

constexpr i64 largest_side = 512;

class Libxsmm final : public Peer {
  Candidates products(const Product& p, const void* a, const void* b, void* c) override {
    const bool is_real = !p.is_complex && p.in == p.out && (p.in == DType::f32 || p.in == DType::f64);
    if (!is_real || std::max({p.m, p.n, p.k}) > largest_side || std::min({p.m, p.n, p.k}) == 0) return {};

    // It is column-major, so it is asked for the transposed product.
    const libxsmm_datatype type = p.in == DType::f32 ? LIBXSMM_DATATYPE_F32 : LIBXSMM_DATATYPE_F64;
    const libxsmm_gemmfunction kernel = libxsmm_dispatch_gemm(
        libxsmm_create_gemm_shape(p.n, p.m, p.k, p.b_pitch(), p.a_pitch(), p.n, type, type, type, type),
        LIBXSMM_GEMM_FLAG_BETA_0 | (p.b_column_major ? LIBXSMM_GEMM_FLAG_TRANS_A : 0) |
            (p.a_column_major ? LIBXSMM_GEMM_FLAG_TRANS_B : 0),
        LIBXSMM_GEMM_PREFETCH_NONE);
    if (kernel == nullptr) return {};

    const auto matrix = [size = size_of(p.in)](const void* first, i64 elements) {
      return static_cast<u8*>(const_cast<void*>(first)) + elements * size;
    };
    const auto run = [=] {
#pragma omp parallel if (p.batch > 1)
      {
        libxsmm_gemm_param operands{};
#pragma omp for
        for (i64 i = 0; i < p.batch; ++i) {
          operands.a.primary = matrix(b, i * p.k * p.n);
          operands.b.primary = matrix(a, i * p.m * p.k);
          operands.c.primary = matrix(c, i * p.m * p.n);
          kernel(&operands);
        }
      }
    };
    return {{"LIBXSMM", run}};
  }
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) { return new kiln::bench::Libxsmm; }
