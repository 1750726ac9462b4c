// Reductions and scans along one axis of any view. Each gives a new row-major tensor, and the same bits on every run. A
// reduction drops its axis; a negative axis counts from the end.
//
//   Tensor totals = reduce_sum(x, -1);
//   Tensor flags = reduce(bits, 0, 0, [](Val<u32> a, Val<u32> b) { return a | b; });
#pragma once

#include "kiln/runtime/tensor.hpp"
#include "kiln/stdlib/formula.hpp"

namespace kiln {

// Floats are accumulated in f32, or f64, and keep their type, except that fp8 gives bf16. Integers and booleans are
// accumulated in i64, or u64 if they are unsigned, and give that.
Tensor reduce_sum(const Tensor& x, i64 axis);
Tensor reduce_product(const Tensor& x, i64 axis);
Tensor cumsum(const Tensor& x, i64 axis);
Tensor cumprod(const Tensor& x, i64 axis);
/// Of integers and booleans, an f64. Of an empty axis, NaN.
Tensor reduce_mean(const Tensor& x, i64 axis);

// A NaN is both the least and the greatest. An empty axis is refused.
Tensor reduce_min(const Tensor& x, i64 axis);
Tensor reduce_max(const Tensor& x, i64 axis);
/// The first place of the extreme, as an i64.
Tensor argmin(const Tensor& x, i64 axis);
Tensor argmax(const Tensor& x, i64 axis);

Tensor reduce_formula(const Tensor& x, i64 axis, Scalar identity, const Formula& combine, DType accumulator);
Tensor scan_formula(const Tensor& x, i64 axis, Scalar identity, const Formula& combine, DType accumulator);

/// With an associative and commutative `combine`. It works in the type of `x`, or in `accumulator`, which the result
/// has.
template <class F>
Tensor reduce(const Tensor& x, i64 axis, Scalar identity, F combine, std::optional<DType> accumulator = {}) {
  return reduce_formula(x, axis, identity, Formula::of<2>(combine), accumulator.value_or(x.dtype()));
}

/// Each element combined with all before it. `combine(earlier, later)` need only be associative.
template <class F>
Tensor scan(const Tensor& x, i64 axis, Scalar identity, F combine, std::optional<DType> accumulator = {}) {
  return scan_formula(x, axis, identity, Formula::of<2>(combine), accumulator.value_or(x.dtype()));
}

}  // namespace kiln
