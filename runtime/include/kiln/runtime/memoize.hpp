// Skips a library call's planning when it has been made before: its launches are repeated, on the new tensors.
//
//   void transpose_into(const Tensor& x, const Tensor& y, int tile) {
//     memoize({x, y}, {tile}, [&] { check_plan_and_launch(x, y, tile); });
//   }
#pragma once

#include "kiln/runtime/client.hpp"

namespace kiln {

using TensorRefs = std::initializer_list<std::reference_wrapper<const Tensor>>;

namespace detail {
void memoize(u64 number, TensorRefs tensors, std::initializer_list<Scalar> facts, const std::function<void()>& issue);
}

/// Has the effect of `issue()`, a lambda, whose work must depend only on `facts`, the target, and the tensors' types,
/// shapes, strides, addresses modulo 256, and places relative to those that they overlap. It is skipped only if it did
/// nothing but launch kernels, on the tensors' one stream, on memory within their footprints.
template <class Issue>
void memoize(TensorRefs tensors, std::initializer_list<Scalar> facts, const Issue& issue) {
  static_assert(std::is_class_v<Issue> && !std::is_same_v<Issue, std::function<void()>>,
                "memoize tells calls apart by the type of their lambda");
  detail::memoize(detail::number_of<Issue>(), tensors, facts, std::cref(issue));
}

}  // namespace kiln
