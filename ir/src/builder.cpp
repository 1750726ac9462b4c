#include "kiln/ir/builder.hpp"

#include "kiln/ir/verify.hpp"

namespace kiln::ir {

Value Builder::emit(Instruction instruction) {
  if (instruction.site.file == nullptr) instruction.site = site;
  if (fast && is_lanewise(instruction.op) && is_float(instruction.type.dtype)) instruction.fast = true;
  instruction.scopes.resize(info(instruction.op).scopes);
  check_types(function, instruction);

  const auto value = static_cast<Value>(function.instructions.size());
  function.instructions.push_back(std::move(instruction));
  scope->push_back(value);
  return value;
}

Value Builder::emit(Op op, Type type, std::vector<Value> operands, Immediates immediates) {
  return emit({.op = op, .type = type, .operands = std::move(operands), .immediates = std::move(immediates)});
}

Value Builder::constant(Scalar scalar, int lanes) {
  return emit(Op::constant, {scalar.dtype, lanes}, {}, {scalar.bits});
}

Value Builder::lanewise(Op op, std::vector<Value> operands) {
  const Type type = function.type(operands.back());
  return emit(op, is_comparison(op) ? type.with(DType::boolean) : type, std::move(operands));
}

Value Builder::cast(Value value, DType to) {
  const Type type = function.type(value);
  return type.dtype == to ? value : emit(Op::cast, type.with(to), {value});
}

}  // namespace kiln::ir
