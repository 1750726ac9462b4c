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

/// Calls `gemm` for each product of the batch in turn.
template <class In, class Out = In>
Candidate in_turn(std::string name, auto gemm, const Product& p, const void* a, const void* b, void* c) {
  return {std::move(name), [=] {
            for (i64 i = 0; i < p.batch; ++i) {
              gemm(CblasRowMajor, transpose_if(p.a_column_major), transpose_if(p.b_column_major), p.m, p.n, p.k,
                   factor<Out, 1>(), static_cast<const In*>(a) + i * p.m * p.k, p.a_pitch(),
                   static_cast<const In*>(b) + i * p.k * p.n, p.b_pitch(), factor<Out, 0>(),
                   static_cast<Out*>(c) + i * p.m * p.n, p.n);
            }
          }};
}

/// Hands the whole batch to a `gemm_batch_strided`.
template <class T>
Candidate at_once(std::string name, auto gemm, const Product& p, const void* a, const void* b, void* c) {
  // OpenBLAS declares the operands without const.
  auto* first = static_cast<T*>(const_cast<void*>(a));
  auto* second = static_cast<T*>(const_cast<void*>(b));
  return {std::move(name), [=] {
            gemm(CblasRowMajor, transpose_if(p.a_column_major), transpose_if(p.b_column_major), p.m, p.n, p.k,
                 factor<T, 1>(), first, p.a_pitch(), p.m * p.k, second, p.b_pitch(), p.k * p.n, factor<T, 0>(),
                 static_cast<T*>(c), p.n, p.m * p.n, p.batch);
          }};
}

inline Candidates cblas_products(const std::string& library, const Product& p, const void* a, const void* b, void* c) {
  if (p.in != p.out || !fits_cblas(p)) return {};
  Candidates found;
  const auto offer = [&]<class T>(T, auto gemm, auto batched_gemm) {
    if (p.batch > 1) found.push_back(at_once<T>(library + " batch", batched_gemm, p, a, b, c));
    found.push_back(in_turn<T>(library, gemm, p, a, b, c));
  };
  if (p.is_complex) {
    offer(std::complex<f32>{}, cblas_cgemm, cblas_cgemm_batch_strided);
    found.push_back(in_turn<std::complex<f32>>(library + " 3m", cblas_cgemm3m, p, a, b, c));
  } else if (p.in == DType::f32) {
    offer(f32{}, cblas_sgemm, cblas_sgemm_batch_strided);
  } else if (p.in == DType::f64) {
    offer(f64{}, cblas_dgemm, cblas_dgemm_batch_strided);
  }
  return found;
}

}  // namespace kiln::bench
