// How a pass edits a function. It sees each instruction in program order, with the DSL recording just before it.
//
//   rewrite(function, target, [](Edit& edit) {
//     if (edit.op == Op::neg) edit.replace(0 - edit.operand(0));
//   });
//
// Handles stay as they are, so an analysis made before the walk still describes the old instructions. What a pass
// records is not shown to it again.
#pragma once

#include <functional>

#include "../recorder.hpp"
#include "kiln/compiler/operators.hpp"

namespace kiln {

using ir::Attribute;
using ir::Op;

class Rewriter;

/// One instruction, whose operands have been brought up to date. It stays, with any changes, unless it is replaced.
class Edit {
 public:
  Val<Dyn> operand(int i) const { return Val<Dyn>(handle(i)); }
  /// Any operand, an array or a slot too.
  Handle handle(int i) const { return recorder.handle(instruction.operands[i]); }
  const ir::Instruction& definition(int i) const { return function[instruction.operands[i]]; }
  int operand_count() const { return static_cast<int>(instruction.operands.size()); }
  void set_operand(int i, const Operand& operand);

  /// Records the same op, with the same attributes and flags, on other operands.
  Val<Dyn> copy(ir::Type type, const std::vector<Handle>& operands) const;

  void replace(const Operand& replacement);
  void replace(ir::Value replacement);
  void remove() { is_kept_ = false; }

  /// Rewrites the instructions of one of its scopes into the place where the DSL is recording, leaving the scope empty.
  void splice(int arm);
  /// Rewrites one of its scopes now, and not after the visit, for a pass that keeps state by scope.
  void rewrite_scope(int arm);

  ir::Function& function;
  ir::Instruction& instruction;
  const ir::Value value;
  const Op op;
  const ir::Type type;
  Recorder& recorder;

 private:
  friend class Rewriter;
  Edit(Rewriter& rewriter, Recorder& recorder, ir::Value value);

  Rewriter& rewriter_;
  bool is_kept_ = true;
  std::array<bool, 2> is_rewritten_{};
};

/// `begin` may record at the start of the function, and `end` at its end.
void rewrite(ir::Function& function, const Target& target, const std::function<void(Edit&)>& visit,
             const std::function<void(Recorder&)>& begin = {}, const std::function<void()>& end = {});

}  // namespace kiln
