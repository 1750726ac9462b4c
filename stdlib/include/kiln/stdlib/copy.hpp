// Copies and casts of any view.
//
//   Tensor planes = into_contiguous(image.permute({2, 0, 1}));
//   Tensor half = cast(planes, DType::f16);
//   fill(half.slice(0, 0, 1), 0.5);
#pragma once

#include "kiln/ir/scalar.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln {

/// A new row-major tensor, never an alias.
Tensor into_contiguous(const Tensor& x);
/// A new tensor whose rows are dense, and start at multiples of 16 bytes or more.
Tensor into_contiguous_pitched(const Tensor& x);
/// A new row-major tensor of another type, never an alias.
Tensor cast(const Tensor& x, DType dtype);

/// Copies `from` into a view of the same shape, casting if the types differ. If they overlap, the result is that of
/// copying through a temporary.
void copy_into(const Tensor& from, const Tensor& to);
/// Sets every element of a view. The value must fit its type.
void fill(const Tensor& to, Scalar value);

}  // namespace kiln
