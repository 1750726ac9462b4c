// A function of several tensors and scalars, in one pass over memory. The tensors broadcast, and may differ in type and
// layout. The function is written as a kernel is, and is given many elements at once, as vectors.
//
//   Tensor y = elementwise([](Val<f32> a, Val<bf16> x, Val<f32> bias) { return max(a * cast<f32>(x) + bias, 0); },
//                          2.0f, x, bias);
#pragma once

#include <array>
#include <variant>

#include "kiln/runtime/tensor.hpp"
#include "kiln/stdlib/formula.hpp"

namespace kiln {

/// A scalar keeps its C++ type, and is passed at run time: a new value costs no compile.
using Term = std::variant<Tensor, Scalar>;

Tensor apply_formula(const Formula& formula, std::span<const Term> terms);
void apply_formula_into(const Tensor& out, const Formula& formula, std::span<const Term> terms);

/// A new row-major tensor, of the type that `function` returns.
template <class F, class... Terms>
Tensor elementwise(F function, const Terms&... terms) {
  return apply_formula(Formula::of<sizeof...(Terms)>(function), std::array<Term, sizeof...(Terms)>{Term(terms)...});
}

/// Casts the results into `out`, to whose shape the tensors broadcast. It may overlap them.
template <class F, class... Terms>
void elementwise_into(const Tensor& out, F function, const Terms&... terms) {
  apply_formula_into(out, Formula::of<sizeof...(Terms)>(function), std::array<Term, sizeof...(Terms)>{Term(terms)...});
}

}  // namespace kiln
