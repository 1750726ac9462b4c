// The vocabulary that the op table's type rules are written in.
#pragma once

#include <initializer_list>

#include "kiln/ir/fail.hpp"
#include "kiln/ir/function.hpp"

namespace kiln::ir {

/// A set of element types, and what to call it in a message.
struct TypeClass {
  bool (*contains)(DType);
  std::string_view name;
};

inline constexpr TypeClass any_type{[](DType) { return true; }, "any type"};
inline constexpr TypeClass integers{is_integer, "integers"};
inline constexpr TypeClass floats{[](DType t) { return is_float(t) && !is_fp8(t); }, "f16, bf16, f32 or f64"};
inline constexpr TypeClass numbers{[](DType t) { return t != DType::boolean && !is_fp8(t); },
                                   "integers, f16, bf16, f32 or f64"};
inline constexpr TypeClass bit_types{[](DType t) { return !is_float(t); }, "integers or booleans"};
inline constexpr TypeClass comparable{[](DType t) { return !is_fp8(t); }, "booleans, integers, f16, bf16, f32 or f64"};

class TypeChecker {
 public:
  TypeChecker(const Function& function, const Instruction& instruction)
      : function(function), instruction(instruction) {}

  template <class... Args>
  void require(bool holds, fmt::format_string<Args...> cause, Args&&... args) const {
    if (!holds) refuse(fmt::format(cause, std::forward<Args>(args)...));
  }

  int count() const { return static_cast<int>(instruction.operands.size()); }
  i64 attribute(Attribute which) const { return instruction.attribute(which); }
  const Instruction& definition(int operand) const { return function[instruction.operands[operand]]; }

  /// Each of these checks an operand, and returns its type.
  Type value(int operand, const TypeClass& allowed = any_type) const;
  Type exactly(int operand, Type type) const;
  Type integer(int operand) const;
  /// The type of what a slot, an array or an object holds; `ops` are those that may have made it.
  Type holder(int operand, std::initializer_list<Op> ops) const;
  /// As `holder`, for an array that this instruction writes to.
  Type writable(int operand, std::initializer_list<Op> ops) const;
  /// An optional boolean, for the whole access or for each of its lanes.
  void mask(int operand, int lanes) const;

  /// The type of the result, or of what it holds, which must be of this kind.
  Type result(Type::Kind kind = Type::Kind::value) const;
  void yields(Type type) const;
  void yields_nothing() const { yields({}); }

  const Function& function;
  const Instruction& instruction;

 private:
  [[noreturn]] void refuse(std::string_view cause) const;
  std::string_view name(int operand) const;
};

}  // namespace kiln::ir
