// Copies, casts and fills are elementwise passes whose formula gives its one term back.

#include "kiln/stdlib/copy.hpp"

#include "engine.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/runtime/memoize.hpp"

namespace kiln {
namespace {

void assign(const Term& from, const Tensor& to) {
  stdlib::run_elementwise(Formula::of<1>([](const Val<>& x) { return x; }), {&from, 1}, to);
}

Tensor assigned(const Tensor& from, const Tensor& to) {
  memoize({from, to}, {}, [&] { assign(from, to); });
  return to;
}

}  // namespace

Tensor into_contiguous(const Tensor& x) { return cast(x, x.dtype()); }

Tensor into_contiguous_pitched(const Tensor& x) { return assigned(x, x.client().empty_pitched(x.dtype(), x.shape())); }

Tensor cast(const Tensor& x, DType dtype) { return assigned(x, x.client().empty(dtype, x.shape())); }

void copy_into(const Tensor& from, const Tensor& to) {
  if (from.shape() != to.shape()) {
    fail(ErrorKind::invalid_argument, "cannot copy a tensor of shape {} into one of shape {}", from.shape(),
         to.shape());
  }
  assigned(from, to);
}

void fill(const Tensor& to, Scalar value) {
  const std::optional<Scalar> element = value.as_literal(to.dtype());
  if (!element)
    fail(ErrorKind::invalid_argument, "cannot fill a tensor of {} with the {} {}", to.dtype(), value.dtype, value);
  assign(*element, to);
}

}  // namespace kiln
