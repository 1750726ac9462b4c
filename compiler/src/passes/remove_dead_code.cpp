// Keeps what the kernel's effects depend on. A write to a slot lives only if the slot does, a branch or a loop only if
// something inside it does, and a jump only if its loop does.

#include <utility>

#include "passes.hpp"

namespace kiln {

using ir::Op;
using ir::Value;

namespace {

class Liveness {
 public:
  explicit Liveness(const ir::Function& function) : function_(function), nodes_(function.instructions.size()) {
    link(function.body, Value::none, Value::none);
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      const Node& node = nodes_[index(value)];
      for (const Value operand : function[value].operands) mark(operand);
      for (const Value dependent : node.dependents) mark(dependent);
      if (node.parent != Value::none) mark(node.parent);
    }
  }

  bool is_live(Value value) const { return nodes_[index(value)].is_live; }

 private:
  struct Node {
    Value parent = Value::none;
    std::vector<Value> dependents;  // the writes of a slot, or the jumps of a loop
    bool is_live = false;
  };

  void mark(Value value) {
    if (!std::exchange(nodes_[index(value)].is_live, true)) pending_.push_back(value);
  }

  void link(const ir::Scope& scope, Value parent, Value loop) {
    for (const Value value : scope) {
      const ir::Instruction& instruction = function_[value];
      const Op op = instruction.op;
      nodes_[index(value)].parent = parent;
      if (op == Op::set) {
        nodes_[index(instruction.operands[0])].dependents.push_back(value);
      } else if (op == Op::break_loop || op == Op::continue_loop) {
        nodes_[index(loop)].dependents.push_back(value);
      } else if (info(op).effect == ir::Effect::writes && op != Op::branch && !is_loop(op)) {
        mark(value);
      }
      for (const ir::Scope& inner : instruction.scopes) link(inner, value, is_loop(op) ? value : loop);
    }
  }

  const ir::Function& function_;
  std::vector<Node> nodes_;
  std::vector<Value> pending_;
};

}  // namespace

void remove_dead_code(ir::Function& function, const Target& /*target*/) {
  const Liveness liveness(function);
  const auto sweep = [&](ir::Scope& scope) {
    std::erase_if(scope, [&](Value value) { return !liveness.is_live(value); });
  };
  sweep(function.body);
  walk(function, [&](Value, ir::Instruction& instruction) {
    for (ir::Scope& scope : instruction.scopes) sweep(scope);
  });
}

}  // namespace kiln
