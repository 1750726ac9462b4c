// f32 on a matrix unit that takes only bf16. A float is exactly the sum of three bf16s, and the six largest of the nine
// products of those parts leave out less than a plain f32 product's own rounding.
#pragma once

#include "role_kernel.hpp"

namespace kiln::stdlib {

/// Sets `unfit`, a u32 that starts as 0, if an element is not finite, or is so large or so small that a part would
/// overflow or underflow. With two planes, a factor keeps 16 bits.
RoleFactors split_into_planes(const Factor& a, const Factor& b, int planes, const Tensor& unfit);

}  // namespace kiln::stdlib
