// The one engine behind copies, casts, fills and `elementwise`. It checks a call, and chooses the kernel for it.
#pragma once

#include "kiln/stdlib/elementwise.hpp"

namespace kiln::stdlib {

/// Refuses tensors of two devices, naming both.
void require_same_client(const Tensor& a, const Tensor& b);

/// `out = formula(terms)`, cast to its type. The formula must take vectors.
void run_elementwise(const Formula& formula, std::span<const Term> terms, const Tensor& out);

}  // namespace kiln::stdlib
