// The IR's lanewise ops in LLVM, on scalars and vectors alike. No lane of a vector traps or turns to poison, whatever
// it holds: the lowered form's promises cover only the threads that run an instruction.
#pragma once

#include "code.hpp"
#include "kiln/ir/op.hpp"

namespace kiln::cpu {

struct Operation {
  ir::Op op;
  DType result;
  bool fast = false;
  bool no_wrap = false;
};

/// `dtype` is that of the last operand. `bitcast` is taken too, between types of one size.
Ref compute(Code& code, const Operation& operation, DType dtype, const std::vector<Ref>& operands);

LLVMIntPredicate integer_predicate(ir::Op comparison, DType dtype);

}  // namespace kiln::cpu
