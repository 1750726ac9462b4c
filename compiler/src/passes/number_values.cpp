// Merges instructions that must give the same result. The DSL records each bounds check and each id afresh; once they
// are one value, the range analysis can match a check against the branch that guards it.

#include <bit>
#include <unordered_set>

#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

struct SameComputation {
  const ir::Function* function;

  std::size_t operator()(ir::Value value) const {
    const ir::Instruction& instruction = (*function)[value];
    u64 hash =
        static_cast<u64>(instruction.op) << 16 | static_cast<u64>(instruction.type.dtype) << 9 | instruction.type.lanes;
    const auto mix = [&](u64 word) { hash = std::rotl((hash ^ word) * 0x9e37'79b9'7f4a'7c15, 29); };
    for (const ir::Value operand : instruction.operands) mix(index(operand));
    for (const i64 immediate : instruction.immediates) mix(immediate);
    return hash;
  }

  bool operator()(ir::Value first, ir::Value second) const {
    const ir::Instruction &a = (*function)[first], &b = (*function)[second];
    return a.op == b.op && a.type == b.type && a.operands == b.operands && a.immediates == b.immediates &&
           a.fast == b.fast && a.no_wrap == b.no_wrap;
  }
};

}  // namespace

void number_values(ir::Function& function, const Target& target) {
  const SameComputation same{&function};
  std::unordered_set<ir::Value, SameComputation, SameComputation> available(function.instructions.size(), same, same);
  std::vector<ir::Value> in_order;

  rewrite(function, target, [&](Edit& edit) {
    for (std::size_t arm = 0; arm < edit.instruction.scopes.size(); ++arm) {
      const std::size_t outside = in_order.size();
      edit.rewrite_scope(static_cast<int>(arm));
      for (; in_order.size() > outside; in_order.pop_back()) available.erase(in_order.back());
    }
    // A repeated check has nothing new to report.
    if (info(edit.op).effect != ir::Effect::none && edit.op != Op::check) return;
    if (const auto [earlier, is_new] = available.insert(edit.value); is_new) {
      in_order.push_back(edit.value);
    } else {
      edit.replace(*earlier);
    }
  });
}

}  // namespace kiln
