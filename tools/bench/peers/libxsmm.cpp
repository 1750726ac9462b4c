// LIBXSMM as a peer: a kernel made for one small shape, with the batch spread over all cores.
#include <libxsmm.h>

#include <algorithm>

#include "peer.hpp"

namespace kiln::bench {
namespace {

constexpr i64 largest_side = 512;

/// It is column-major, so it is asked for the transposed product.
template <class T>
Candidates small_products(const Product& p, const void* a, const void* b, void* c) {
  const int flags =
      (p.b_column_major ? LIBXSMM_GEMM_FLAG_TRANS_A : 0) | (p.a_column_major ? LIBXSMM_GEMM_FLAG_TRANS_B : 0);
  const libxsmm_mmfunction<T> kernel(flags, p.n, p.m, p.k, p.b_pitch(), p.a_pitch(), p.n,
                                     /*alpha=*/T{1}, /*beta=*/T{0}, LIBXSMM_PREFETCH_NONE);
  if (!kernel) return {};
  const auto run = [=] {
#pragma omp parallel for if (p.batch > 1)
    for (i64 i = 0; i < p.batch; ++i) {
      kernel(static_cast<const T*>(b) + i * p.k * p.n, static_cast<const T*>(a) + i * p.m * p.k,
             static_cast<T*>(c) + i * p.m * p.n);
    }
  };
  return {{"LIBXSMM", run}};
}

class Libxsmm final : public Peer {
  Candidates products(const Product& p, const void* a, const void* b, void* c) override {
    const auto [least, most] = std::minmax({p.m, p.n, p.k});
    if (p.is_complex || p.in != p.out || least == 0 || most > largest_side) return {};
    if (p.in == DType::f32) return small_products<f32>(p, a, b, c);
    if (p.in == DType::f64) return small_products<f64>(p, a, b, c);
    return {};
  }
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) { return new kiln::bench::Libxsmm; }
