// The products that OpenBLAS and MKL have in common. Include the library's own CBLAS header first.
#pragma once

#include <algorithm>
#include <climits>
#include <complex>

#include "peer.hpp"

namespace kiln::bench {

inline CBLAS_TRANSPOSE transpose_if(bool column_major) { return column_major ? CblasTrans : CblasNoTrans; }

/// CBLAS counts in `int`.
inline bool fits_cblas(const Product& p) {
  return std::max({p.batch, p.m * p.k, p.k * p.n, p.m * p.n}) <= INT_MAX && p.m > 0 && p.n > 0 && p.k > 0;
}

/// CBLAS takes real factors by value, and complex ones by address.
template <class T, int Value>
auto factor() {
  static constexpr T value = Value;
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return &value;
  }
}

enum class Batch : bool { in_turn, over_cores };

/// Calls `gemm` for each product of the batch.
template <class In, class Out = In>
Candidate one_by_one(std::string name, auto gemm, const Product& p, const void* a, const void* b, void* c,
                     Batch batch = Batch::in_turn) {
  const auto multiply = [=](i64 i) {
    gemm(CblasRowMajor, transpose_if(p.a_column_major), transpose_if(p.b_column_major), p.m, p.n, p.k, factor<Out, 1>(),
         static_cast<const In*>(a) + i * p.m * p.k, p.a_pitch(), static_cast<const In*>(b) + i * p.k * p.n, p.b_pitch(),
         factor<Out, 0>(), static_cast<Out*>(c) + i * p.m * p.n, p.n);
  };
  const auto in_turn = [=] {
    for (i64 i = 0; i < p.batch; ++i) multiply(i);
  };
  const auto over_cores = [=] {
#pragma omp parallel for
    for (i64 i = 0; i < p.batch; ++i) multiply(i);
  };
  return {std::move(name), batch == Batch::in_turn ? std::function<void()>(in_turn) : over_cores};
}

/// `for_batch(element, gemm, gemm_batch_strided)` gives the library's best way to spread a batch over the cores.
Candidates cblas_products(const std::string& library, const Product& p, const void* a, const void* b, void* c,
                          auto for_batch) {
  if (p.in != p.out || !fits_cblas(p)) return {};
  Candidates found;
  const auto offer = [&]<class T>(T element, auto gemm, auto batched_gemm) {
    if (p.batch > 1) found.push_back({library + " batch", for_batch(element, gemm, batched_gemm)});
    found.push_back(one_by_one<T>(library, gemm, p, a, b, c));
  };
  if (p.is_complex) {
    offer(std::complex<f32>{}, cblas_cgemm, cblas_cgemm_batch_strided);
    found.push_back(one_by_one<std::complex<f32>>(library + " 3m", cblas_cgemm3m, p, a, b, c));
  } else if (p.in == DType::f32) {
    offer(f32{}, cblas_sgemm, cblas_sgemm_batch_strided);
  } else if (p.in == DType::f64) {
    offer(f64{}, cblas_dgemm, cblas_dgemm_batch_strided);
  }
  return found;
}

}  // namespace kiln::bench
