// From the tensors that a user passes to the problems that kernels take.
#pragma once

#include <functional>

#include "problem.hpp"

namespace kiln::stdlib {

/// Refuses factors that cannot be multiplied, naming both.
Shape product_shape(const Tensor& a, const Tensor& b);

/// The same, once `out` is found fit to take it.
Shape checked_output_shape(const Tensor& a, const Tensor& b, const Tensor& out, std::optional<DType> dtype);

/// The type of a product, unless its options name another.
constexpr DType result_type(DType input) {
  return is_fp8(input) ? DType::bf16 : size_of(input) == 1 ? DType::i32 : input;
}

/// Checks the call, and passes `solve` the problems that make it up: usually one, and none if the result is empty.
void for_each_problem(const Tensor& a, const Tensor& b, const Tensor& out, const MatmulOptions& options,
                      const std::function<void(const Problem&)>& solve);

}  // namespace kiln::stdlib
