// The types and identities of each reduction and scan, and what each makes of an empty tensor.

#include "kiln/stdlib/reduce.hpp"

#include <limits>

#include "../support/probe.hpp"
#include "fold.hpp"
#include "kiln/compiler/math.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/runtime/client.hpp"
#include "kiln/stdlib/copy.hpp"

namespace kiln {
namespace {

using stdlib::Fold;

Scalar number(Scalar value, DType dtype) {
  const std::optional<Scalar> converted = value.as_literal(dtype);
  if (!converted)
    fail(ErrorKind::invalid_argument, "the identity {} does not fit the accumulator's type, {}", value, dtype);
  return *converted;
}

/// The narrowest type that holds every value of this one, and that every target can compare.
DType comparable(DType dtype) { return size_of(dtype) >= 4 ? dtype : is_float(dtype) ? DType::f32 : DType::i32; }

template <class F>
Fold arithmetic(DType dtype, int identity, F combine) {
  const DType accumulator = is_float(dtype) ? comparable(dtype) : is_unsigned(dtype) ? DType::u64 : DType::i64;
  const DType result = is_fp8(dtype) ? DType::bf16 : is_float(dtype) ? dtype : accumulator;
  return {Formula::of<2>(combine), number(identity, accumulator), result};
}

Fold sum_of(DType dtype) {
  return arithmetic(dtype, 0, [](const Val<>& a, const Val<>& b) { return a + b; });
}

Fold product_of(DType dtype) {
  return arithmetic(dtype, 1, [](const Val<>& a, const Val<>& b) { return a * b; });
}

Fold custom(const Tensor& x, Scalar identity, const Formula& combine, DType accumulator) {
  const stdlib::Probed probed = stdlib::probe(combine, {accumulator, accumulator}, x.client().target());
  if (probed.result != accumulator) {
    fail(ErrorKind::invalid_argument, "the operator takes two values of {}, and gives one of {}", accumulator,
         probed.result);
  }
  return {probed.formula, number(identity, accumulator), accumulator};
}

Tensor reduce_with(const Fold& fold, const Tensor& x, i64 which) {
  const int axis = x.layout().axis(which);
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  const Tensor out = x.client().empty(fold.dtype, shape);
  if (x.size() > 0) {
    stdlib::run_reduction(fold, x, axis, out);
  } else if (out.size() > 0) {
    fill(out, fold.result == Fold::Result::mean ? std::numeric_limits<f32>::quiet_NaN() : fold.identity);
  }
  return out;
}

Tensor scan_with(const Fold& fold, const Tensor& x, i64 which) {
  const int axis = x.layout().axis(which);
  const Tensor out = x.client().empty(fold.dtype, x.shape());
  if (x.size() > 0) stdlib::run_scan(fold, x, axis, out);
  return out;
}

template <class F>
Tensor extreme(const Tensor& x, i64 axis, Scalar (*identity)(DType), Fold::Result result, F combine) {
  if (x.shape()[x.layout().axis(axis)] == 0) {
    fail(ErrorKind::invalid_argument, "axis {} of shape {} is empty, so it has no least or greatest element", axis,
         x.shape());
  }
  const DType dtype = result == Fold::Result::place ? DType::i64 : x.dtype();
  return reduce_with({Formula::of<2>(combine), identity(comparable(x.dtype())), dtype, result}, x, axis);
}

}  // namespace

Tensor reduce_sum(const Tensor& x, i64 axis) { return reduce_with(sum_of(x.dtype()), x, axis); }
Tensor reduce_product(const Tensor& x, i64 axis) { return reduce_with(product_of(x.dtype()), x, axis); }
Tensor cumsum(const Tensor& x, i64 axis) { return scan_with(sum_of(x.dtype()), x, axis); }
Tensor cumprod(const Tensor& x, i64 axis) { return scan_with(product_of(x.dtype()), x, axis); }

Tensor reduce_mean(const Tensor& x, i64 axis) {
  const Fold sum = sum_of(x.dtype());
  // A sum of 64-bit integers could wrap.
  const Scalar zero = size_of(x.dtype()) == 8 ? Scalar(0.0) : sum.identity;
  return reduce_with({sum.combine, zero, is_float(sum.dtype) ? sum.dtype : DType::f64, Fold::Result::mean}, x, axis);
}

Tensor reduce_min(const Tensor& x, i64 axis) {
  return extreme(x, axis, highest, Fold::Result::total, [](const Val<>& a, const Val<>& b) { return min(a, b); });
}

Tensor reduce_max(const Tensor& x, i64 axis) {
  return extreme(x, axis, lowest, Fold::Result::total, [](const Val<>& a, const Val<>& b) { return max(a, b); });
}

Tensor argmin(const Tensor& x, i64 axis) {
  return extreme(x, axis, highest, Fold::Result::place,
                 [](const Val<>& a, const Val<>& b) { return !(is_nan(a) | (b >= a)); });
}

Tensor argmax(const Tensor& x, i64 axis) {
  return extreme(x, axis, lowest, Fold::Result::place,
                 [](const Val<>& a, const Val<>& b) { return !(is_nan(a) | (b <= a)); });
}

Tensor reduce_formula(const Tensor& x, i64 axis, Scalar identity, const Formula& combine, DType accumulator) {
  return reduce_with(custom(x, identity, combine, accumulator), x, axis);
}

Tensor scan_formula(const Tensor& x, i64 axis, Scalar identity, const Formula& combine, DType accumulator) {
  return scan_with(custom(x, identity, combine, accumulator), x, axis);
}

}  // namespace kiln
