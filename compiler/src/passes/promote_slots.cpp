// Replaces a read of a slot by the value that it is known to hold. Most `Var`s then vanish as dead code, and the other
// passes see through them; what is left truly crosses a branch or a loop.

#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

class SlotPromoter {
 public:
  void visit(Edit& edit) {
    if (edit.op == Op::slot) {
      remember(edit.value, edit.value);
    } else if (edit.op == Op::set) {
      remember(edit.instruction.operands[0], edit.instruction.operands[1]);
    } else if (edit.op == Op::get) {
      read(edit);
    } else if (edit.instruction.scopes.empty()) {
      forget_written(edit.function, edit.instruction);
    } else {
      visit_construct(edit);
    }
  }

 private:
  void remember(ir::Value slot, ir::Value content) {
    undo_.emplace_back(slot, std::exchange(contents_[slot], content));
  }

  void read(Edit& edit) {
    const ir::Value slot = edit.instruction.operands[0], content = contents_[slot];
    if (content == ir::Value::none) {
      remember(slot, edit.value);
    } else if (content == slot) {
      edit.replace(Scalar(edit.type.dtype, 0));
    } else {
      edit.replace(content);
    }
  }

  void forget_written(const ir::Function& function, const ir::Instruction& instruction) {
    if (instruction.op == Op::get) return;
    for (const ir::Value operand : instruction.operands) {
      const bool is_slot = function.type(operand).kind == ir::Type::Kind::slot;
      if (is_slot && contents_[operand] != ir::Value::none) remember(operand, ir::Value::none);
    }
  }

  void forget_written_within(const Edit& edit) {
    for (const ir::Scope& scope : edit.instruction.scopes) {
      walk(edit.function, scope,
           [&](ir::Value, const ir::Instruction& inner) { forget_written(edit.function, inner); });
    }
  }

  void visit_construct(Edit& edit) {
    if (is_loop(edit.op)) forget_written_within(edit);
    for (std::size_t arm = 0; arm < edit.instruction.scopes.size(); ++arm) {
      const std::size_t outside = undo_.size();
      edit.rewrite_scope(static_cast<int>(arm));
      for (; undo_.size() > outside; undo_.pop_back()) contents_[undo_.back().first] = undo_.back().second;
    }
    if (!is_loop(edit.op)) forget_written_within(edit);
  }

  ir::ValueMap<ir::Value> contents_{ir::Value::none};  // a slot that holds its first zero maps to itself
  std::vector<std::pair<ir::Value, ir::Value>> undo_;
};

}  // namespace

void promote_slots(ir::Function& function, const Target& target) {
  SlotPromoter promoter;
  rewrite(function, target, [&](Edit& edit) { promoter.visit(edit); });
}

}  // namespace kiln
