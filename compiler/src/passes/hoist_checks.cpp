// Gives a short innermost loop a second copy with no bounds checks, behind one test that all of them would pass. A
// GPU's compiler does not move loads past the branches of a check, so each round of the checked loop waits for memory
// alone.

#include <algorithm>
#include <map>

#include "kiln/compiler/math.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

using ir::Value;

constexpr std::size_t max_loop_size = 200;
// With room for its step, the copy's counter narrows to an i32. CUDA's compiler unrolls no loop over a u32.
constexpr i64 max_stop = 1 << 30;

class LoopCopier {
 public:
  explicit LoopCopier(const Edit& loop) : loop_(loop), function_(loop.function) {
    walk(function_, loop.instruction.scopes[0], [&](Value value, const ir::Instruction& instruction) {
      const bool is_pure = info(instruction.op).effect == ir::Effect::none && instruction.op != Op::assume_uniform;
      varies_[value] = !is_pure || std::ranges::any_of(instruction.operands, [&](Value v) { return varies(v); });
      if (instruction.op == Op::check) conditions_.push_back(instruction.operands[0]);
      // A report names its instruction, so a copy could not make one.
      is_plain_ &= !is_loop(instruction.op) && instruction.op != Op::assertion && instruction.op != Op::print &&
                   info(instruction.op).needs == ir::Uniformity::varying && !info(instruction.op).feature &&
                   instruction.type.kind != ir::Type::Kind::array;
      is_plain_ &= instruction.op != Op::check || instruction.attribute<bool>(Attribute::enforced);
    });
  }

  bool applies() const {
    return is_plain_ && varies_.size() <= max_loop_size && !conditions_.empty() &&
           std::ranges::all_of(conditions_, [&](Value ok) { return !varies(ok) || is_bound_on_counter(ok); });
  }

  /// Records whether every check passes in every round.
  Handle all_pass() {
    const Val first = loop_.operand(0), last = loop_.operand(1) - 1;
    Handle passes = (cast<i64>(loop_.operand(1)) <= max_stop).handle();
    const auto require = [&](const Val<Dyn>& fact) { passes = (fact & passes).handle(); };
    for (const Value ok : conditions_) {
      require(at(first, ok));
      if (!varies(ok)) continue;
      // An index that rises without wrapping, and is inside at both ends, is inside all along.
      const Value index = function_[ok].operands[0];
      require(at(last, ok) & (at(first, index) <= at(last, index)));
    }
    return passes;
  }

  /// The loop without its checks, in no scope yet.
  Value unchecked_copy() {
    const Value passed = Val<bool>(true).handle().id;
    for (const Value ok : conditions_) copies_[ok] = passed;
    const Value stop = cast(min(cast<i64>(loop_.operand(1)), max_stop), loop_.type.dtype).handle().id;
    const Value loop = copy(loop_.value);
    function_[loop].operands[1] = stop;
    return loop;
  }

 private:
  bool varies(Value value) const { return value == loop_.value || (varies_.contains(value) && varies_.at(value)); }

  bool is_counter(Value value) const {
    const ir::Instruction& made = function_[value];
    const bool widens = made.op == Op::cast && made.type == DType::i64 && loop_.type.bytes() < made.type.bytes();
    return (widens ? made.operands[0] : value) == loop_.value;
  }

  /// Whether it compares the counter, plus anything that does not vary, with a size that does not.
  bool is_bound_on_counter(Value ok) const {
    const ir::Instruction& test = function_[ok];
    if ((test.op != Op::within && test.op != Op::lt) || varies(test.operands[1])) return false;
    const ir::Instruction& index = function_[test.operands[0]];
    if (index.type != DType::i64) return false;
    const auto shifts = [&](int i) { return is_counter(index.operands[i]) && !varies(index.operands[1 - i]); };
    return is_counter(test.operands[0]) || (index.op == Op::add && (shifts(0) || shifts(1))) ||
           (index.op == Op::sub && shifts(0));
  }

  /// Records, before the loop, what a value would be in the round with this counter.
  Val<Dyn> at(const Val<Dyn>& counter, Value value) {
    if (value == loop_.value) return counter;
    if (!varies_.contains(value)) return Val<Dyn>(loop_.recorder.handle(value));
    if (const auto found = hoisted_.find(value); found != hoisted_.end()) return Val<Dyn>(found->second);
    const ir::Instruction& made = function_[value];
    const auto operands =
        generate(static_cast<int>(made.operands.size()), [&](int i) { return at(counter, made.operands[i]).handle(); });
    const Handle result = loop_.recorder.emit(
        {.op = made.op, .type = made.type, .immediates = made.immediates, .fast = made.fast}, operands);
    if (!varies(value)) hoisted_[value] = result;
    return Val<Dyn>(result);
  }

  Value copy(Value original) {
    const auto value = static_cast<Value>(function_.instructions.size());
    ir::Instruction& made = function_.instructions.emplace_back(function_[original]);
    copies_.emplace(original, value);
    for (Value& operand : made.operands) operand = copies_.contains(operand) ? copies_[operand] : operand;
    for (ir::Scope& scope : made.scopes) {
      std::erase_if(scope, [&](Value inner) { return function_[inner].op == Op::check; });
      for (Value& inner : scope) inner = copy(inner);
    }
    return value;
  }

  const Edit& loop_;
  ir::Function& function_;
  std::map<Value, bool> varies_;  // from round to round; for each value of the body
  std::vector<Value> conditions_;
  bool is_plain_ = true;
  std::map<Value, Handle> hoisted_;
  std::map<Value, Value> copies_;
};

}  // namespace

void hoist_checks(ir::Function& function, const Target& target) {
  if (target.processor != Processor::gpu || !contains(function, Op::check)) return;
  rewrite(function, target, [&](Edit& edit) {
    if (edit.op != Op::for_range) return;
    LoopCopier copier(edit);
    if (!copier.applies()) return;
    const Handle all_pass = copier.all_pass();
    edit.recorder.emit({.op = Op::branch, .scopes = {{copier.unchecked_copy()}, {edit.value}}}, {all_pass});
    edit.remove();
  });
}

}  // namespace kiln
