// Appends instructions to a function, checking the types of each.
//
//   Builder builder(function);
//   Value id = builder.emit(Op::thread_id, DType::i32);
//   Value twice = builder.lanewise(Op::add, {id, id});
#pragma once

#include <initializer_list>

#include "kiln/ir/function.hpp"

namespace kiln::ir {

/// Attributes in the table's order. Braces take integers, booleans and the attributes' enums.
class Immediates : public std::vector<i64> {
  struct Entry {
    template <class T>
      requires std::is_integral_v<T> || std::is_enum_v<T>
    Entry(T value) : value(static_cast<i64>(value)) {}
    i64 value;
  };

 public:
  Immediates(std::initializer_list<Entry> entries = {}) {
    for (const Entry entry : entries) push_back(entry.value);
  }
  Immediates(std::vector<i64> entries) : vector(std::move(entries)) {}
};

class Builder {
 public:
  explicit Builder(Function& function) : function(function), scope(&function.body) {}

  /// Refuses an ill-typed instruction.
  Value emit(Instruction instruction);
  Value emit(Op op, Type type, std::vector<Value> operands = {}, Immediates immediates = {});

  Value constant(Scalar scalar, int lanes = 1);
  /// Any lanewise op but a cast; the result's type follows from the operands.
  Value lanewise(Op op, std::vector<Value> operands);
  Value cast(Value value, DType to);

  Function& function;
  Scope* scope;       // where instructions go
  Site site;          // given to those that have none
  bool fast = false;  // given to float ops
};

}  // namespace kiln::ir
