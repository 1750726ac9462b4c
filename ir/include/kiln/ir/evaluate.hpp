// The meaning of arithmetic, as a program. Constant folding and the interpreter both run on it.
//
//   evaluate(Op::div, 7, 0)        // 0
//   convert(465.0f, DType::e4m3)   // 448
#pragma once

#include "kiln/ir/op.hpp"
#include "kiln/ir/scalar.hpp"

namespace kiln::ir {

/// One lane of a lanewise op other than `cast`. Operands that the op lacks are ignored.
Scalar evaluate(Op op, Scalar a, Scalar b = {}, Scalar c = {});

/// One lane of `cast`.
Scalar convert(Scalar from, DType to);

}  // namespace kiln::ir
