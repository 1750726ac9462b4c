// Rewrites both factors, in one launch, as the planes that the role kernel takes.
#pragma once

#include "role_kernel.hpp"

namespace kiln::stdlib {

/// f32 for a matrix unit that takes only bf16. A float is exactly the sum of three bf16s, and the six largest of the
/// nine products of those parts leave out less than a plain f32 product's own rounding; two planes keep 16 bits. Sets
/// `unfit`, a u32 that starts as 0, if an element is not finite, or if a part of it would overflow or underflow.
RoleFactors split_into_planes(const Factor& a, const Factor& b, int planes, const Tensor& unfit);

/// One plane each, with aligned rows. Small factors take less time to copy than a second launch does.
RoleFactors align_together(const Factor& a, const Factor& b);

}  // namespace kiln::stdlib
