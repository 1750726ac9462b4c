// Matrix products of any size and strides. Axes before the last two are batch axes, and broadcast.
//
//   Tensor scores = matmul(queries, keys.permute({0, 2, 1}), {.dtype = DType::f32, .alpha = 0.125});
#pragma once

#include <optional>

#include "kiln/runtime/tensor.hpp"

namespace kiln {

struct MatmulOptions {
  /// Of `matmul`'s result. By default the inputs' type, but i32 for 8-bit integers and bf16 for fp8.
  std::optional<DType> dtype;
  /// The result is `alpha * a * b + beta * out`. A `beta` of 0 ignores what `out` held, NaN included.
  double alpha = 1;
  double beta = 0;
};

/// Sums in f32; in f64 for f64, and in i32 for 8-bit integers.
Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options = {});
/// `out` may be any view that does not overlap itself, and may overlap an input.
void matmul_into(const Tensor& a, const Tensor& b, const Tensor& out, const MatmulOptions& options = {});

}  // namespace kiln
