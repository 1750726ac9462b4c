// One walk in program order. Entering a scope learns what its condition implies, and leaving it forgets. A slot holds
// the join of all that is written to it, so the walk repeats while a slot grows after it has been read.

#include "kiln/compiler/ranges.hpp"

#include <algorithm>
#include <map>

#include "interval_arithmetic.hpp"

namespace kiln {

using ir::Attribute;
using ir::Dimension;
using ir::Op;
using ir::Value;

namespace {

constexpr i64 i64_max = std::numeric_limits<i64>::max();

Interval of_dimension(const ir::Instruction& dimension, const ir::Instruction& buffer) {
  const bool is_small = buffer.attribute<bool>(Attribute::small) || dimension.type.dtype == DType::i32;
  const i64 limit = is_small ? std::numeric_limits<i32>::max() : i64{1} << 61;
  const i64 rank = buffer.attribute(Attribute::rank);
  const int zeros = rank > 0 ? exactly(buffer.attribute(Attribute::divisor)).zeros : 0;
  const bool is_last = dimension.attribute(Attribute::axis) == rank - 1;
  const bool is_contiguous = buffer.attribute<ir::Contiguity>(Attribute::contiguity) == ir::Contiguity::contiguous;
  switch (dimension.attribute<Dimension>(Attribute::dimension)) {
    case Dimension::size: return {0, limit, zeros};
    case Dimension::extent: return {0, limit, is_last ? zeros : 0};
    case Dimension::stride: return {-limit, limit, is_last ? 0 : zeros};
    case Dimension::lowest: return {is_contiguous ? 0 : -limit, 0};
    case Dimension::span: break;
  }
  return {0, limit};
}

}  // namespace

class Ranges::Solver {
 public:
  Solver(Ranges& result, const ir::Function& function) : result_(result), function_(function) {}

  void solve() {
    // A chain of slots can take a round for each link; past a few, knowing nothing of them keeps the time linear.
    constexpr int patience = 6;
    for (round_ = 0; round_ == 0 || stale_; ++round_) {
      stale_ = false;
      trusts_slots_ = round_ < patience;
      visit(function_.body);
    }
  }

 private:
  /// `base + offset`, without wrapping.
  struct Term {
    Value base;
    i64 offset;
  };
  using Pair = std::pair<Value, Value>;

  struct Slot {
    Interval holds = exactly(0);
    int read_in_round = -1;
  };

  Interval now(Value value) const {
    const Interval known = known_[value];
    const ir::Instruction& made = function_[value];
    if (made.op != Op::cast) return known;
    // The cast may have been made before something was learned of its operand.
    return meet(known, cast(known_[made.operands[0]], function_.type(made.operands[0]).dtype, made.type.dtype));
  }

  Term term(Value value) const {
    constexpr i64 reach = i64{1} << 32;
    const ir::Instruction& made = function_[value];
    if ((made.op == Op::add || made.op == Op::sub) && result_.never_wraps(value)) {
      if (const Interval step = result_.of(made.operands[1]);
          step.is_constant() && step.min > -reach && step.min < reach) {
        return {made.operands[0], made.op == Op::add ? step.min : -step.min};
      }
    }
    return {value, 0};
  }

  /// Whether `a + gap <= b`, for a gap of 0 or 1.
  bool is_below(Value a, Value b, i64 gap) const {
    const DType dtype = function_.type(a).dtype;
    const Interval low = now(a), high = now(b);
    if (is_ordered(low, dtype) && is_ordered(high, dtype) && (gap == 0 ? low.max <= high.min : low.max < high.min))
      return true;
    const Term x = term(a), y = term(b);
    const auto found = gaps_.find({x.base, y.base});
    const std::optional<i64> known = x.base == y.base ? 0 : found != gaps_.end() ? found->second : std::nullopt;
    return known && *known >= x.offset + gap - y.offset;
  }

  void learn(Value value, Interval fact) {
    undo_.push_back({value, known_[value]});
    known_[value] = meet(known_[value], fact);
  }

  void learn_below(Value a, Value b, i64 gap) {
    const DType dtype = function_.type(a).dtype;
    const Interval low = now(a), high = now(b);
    if (is_ordered(high, dtype) && high.max > Interval{}.min)
      learn(a, {dtype == DType::u64 ? 0 : Interval{}.min, high.max - gap});
    if (is_ordered(low, dtype) && is_ordered(high, dtype) && low.min < i64_max) learn(b, {low.min + gap, i64_max});

    const Term x = term(a), y = term(b);
    std::optional<i64>& known = gaps_[{x.base, y.base}];
    gap_undo_.emplace_back(&known, known);
    known = std::max(known, std::optional(x.offset + gap - y.offset));
  }

  void learn(Value condition, bool holds) {
    if (const Interval known = known_[condition]; known.is_constant())
      return;  // and so conditions that share parts stay linear
    learn(condition, exactly(holds ? 1 : 0));
    const ir::Instruction& made = function_[condition];
    const Value a = made.operand(0), b = made.operand(1);
    if (made.op == Op::bit_not) {
      learn(a, !holds);
    } else if (made.op == (holds ? Op::bit_and : Op::bit_or)) {
      learn(a, holds);
      learn(b, holds);
    } else if (ir::is_comparison(made.op) && is_integer(function_.type(a).dtype)) {
      learn_comparison(made.op, a, b, holds);
    }
  }

  void learn_comparison(Op op, Value a, Value b, bool holds) {
    if (op == Op::lt || op == Op::le) {
      holds ? learn_below(a, b, op == Op::lt ? 1 : 0) : learn_below(b, a, op == Op::le ? 1 : 0);
    } else if (op == Op::within) {
      if (!holds || !now(b).is_natural()) return;
      learn(a, Interval{0, i64_max});
      learn_below(a, b, 1);
    } else if ((op == Op::eq) == holds) {
      learn(a, now(b));
      learn(b, now(a));
    }
  }

  Interval compare(Op op, Value a, Value b) const {
    if (!is_integer(function_.type(a).dtype)) return {0, 1};
    const auto decided = [](bool is_true, bool is_false) {
      return is_true ? exactly(1) : is_false ? exactly(0) : Interval{0, 1};
    };
    const bool less = is_below(a, b, 1), greater = is_below(b, a, 1);
    const bool at_most = is_below(a, b, 0), at_least = is_below(b, a, 0);
    switch (op) {
      case Op::lt: return decided(less, at_least);
      case Op::le: return decided(at_most, greater);
      case Op::eq: return decided(at_most && at_least, less || greater);
      case Op::ne: return decided(less || greater, at_most && at_least);
      default: return decided(less && now(a).is_natural(), now(b).is_natural() && (at_least || now(a).max < 0));
    }
  }

  IntervalResult compute(const ir::Instruction& instruction, const std::array<Interval, 4>& operands) {
    const DType dtype = instruction.type.dtype;
    const Value a = instruction.operand(0);
    if (is_float(dtype) || instruction.type.kind != ir::Type::Kind::value) return {};
    if (ir::is_comparison(instruction.op)) return {compare(instruction.op, a, instruction.operands[1])};
    switch (instruction.op) {
      case Op::constant: return {exactly(Scalar(dtype, instruction.immediates[0]).integer())};
      case Op::dimension: return {of_dimension(instruction, function_[a])};
      case Op::thread_id: return {{0, function_.group_size() - 1}};
      case Op::cluster_rank: return {{0, function_.cluster_size - 1}};
      case Op::group_id: return {{0, function_.max_groups[instruction.attribute(Attribute::axis)] - 1}};
      case Op::group_count: return {{1, function_.max_groups[instruction.attribute(Attribute::axis)]}};
      case Op::cast: return {cast(operands[0], function_.type(a).dtype, dtype)};
      case Op::select:
        return {operands[0].is_constant() ? operands[2 - operands[0].min] : join(operands[1], operands[2])};
      case Op::splat:
      case Op::shuffle:  // the whole subgroup is here, so what this thread has learned holds for the others
      case Op::swizzle:
      case Op::assume_uniform: return {operands[0]};
      case Op::concat: {
        Interval all = operands[0];
        for (const Value part : instruction.operands) all = join(all, now(part));
        return {all};
      }
      case Op::get: slots_[a].read_in_round = round_; return {trusts_slots_ ? slots_[a].holds : Interval::of(dtype)};
      default: break;
    }
    if (!ir::is_lanewise(instruction.op)) return {Interval::of(dtype)};
    return apply(instruction.op, dtype, operands[0], operands[instruction.operands.size() - 1]);
  }

  void write(Value value, Interval written) {
    Slot& slot = slots_[value];
    Interval grown = join(slot.holds, written);
    if (trusts_slots_ && slot.read_in_round == round_ &&
        (grown.min != slot.holds.min || grown.max != slot.holds.max || grown.zeros != slot.holds.zeros)) {
      // It feeds itself, or a loop: jump to the bound that it is heading for.
      const Interval all = Interval::of(function_.type(value).dtype);
      if (grown.min < slot.holds.min) grown.min = all.min;
      if (grown.max > slot.holds.max) grown.max = all.max;
      stale_ = true;
    }
    slot.holds = grown;
  }

  void visit_counting_loop(Value value, const ir::Instruction& loop, Facts& facts) {
    const DType dtype = loop.type.dtype;
    const auto& [start, stop, step, unused] = facts.operands;
    const int zeros = std::min(start.zeros, step.zeros);
    facts.result = Interval::of(dtype);
    if (is_ordered(start, dtype) && is_ordered(stop, dtype))
      facts.result = {start.min, stop.max > start.min ? stop.max - 1 : start.min};
    facts.result.zeros = zeros;
    facts.never_wraps = step.min > 0 && (step.max == 1 || apply(Op::add, dtype, facts.result, step).never_wraps);
    known_[value] = facts.result;
    visit(loop.scopes[0], [&] { learn_below(value, loop.operands[1], 1); });
  }

  void visit_branch(const ir::Instruction& branch) {
    const Value condition = branch.operands[0];
    for (const bool holds : {true, false}) visit(branch.scopes[holds ? 0 : 1], [&] { learn(condition, holds); });
    // Past an arm that jumps away, the other arm's condition holds.
    for (const bool holds : {true, false}) {
      const ir::Scope& arm = branch.scopes[holds ? 0 : 1];
      if (!arm.empty() && is_jump(function_[arm.back()].op)) learn(condition, !holds);
    }
  }

  void visit(Value value) {
    const ir::Instruction& instruction = function_[value];
    Facts& facts = result_.facts_[value];
    for (std::size_t i = 0; i < std::min(facts.operands.size(), instruction.operands.size()); ++i) {
      facts.operands[i] = now(instruction.operands[i]);
    }
    switch (instruction.op) {
      case Op::set: write(instruction.operands[0], facts.operands[1]); return;
      case Op::role_mma:
        write(instruction.operands[0], Interval::of(function_.type(instruction.operands[0]).dtype));
        return;
      case Op::assume: learn(instruction.operands[0], true); return;
      case Op::branch: visit_branch(instruction); return;
      case Op::for_range: visit_counting_loop(value, instruction, facts); return;
      case Op::loop:
      case Op::role: visit(instruction.scopes[0]); return;
      default: break;
    }
    const auto [interval, never_wraps] = compute(instruction, facts.operands);
    known_[value] = facts.result = interval;
    facts.never_wraps = never_wraps;
  }

  template <class Learn = void (*)()>
  void visit(const ir::Scope& scope, Learn&& learn_on_entry = [] {}) {
    const std::size_t facts = undo_.size(), gaps = gap_undo_.size();
    learn_on_entry();
    for (const Value value : scope) visit(value);
    for (; undo_.size() > facts; undo_.pop_back()) known_[undo_.back().first] = undo_.back().second;
    for (; gap_undo_.size() > gaps; gap_undo_.pop_back()) *gap_undo_.back().first = gap_undo_.back().second;
  }

  Ranges& result_;
  const ir::Function& function_;
  ir::ValueMap<Interval> known_;
  std::map<Pair, std::optional<i64>> gaps_;  // first + gap <= second
  std::vector<std::pair<Value, Interval>> undo_;
  std::vector<std::pair<std::optional<i64>*, std::optional<i64>>> gap_undo_;
  ir::ValueMap<Slot> slots_;
  int round_ = 0;
  bool trusts_slots_ = true;
  bool stale_ = false;
};

Ranges::Ranges(const ir::Function& function) { Solver(*this, function).solve(); }

int Ranges::alignment(const ir::Function& function, Value access, int array_operand) const {
  const ir::Instruction& array = function[function[access].operands[array_operand]];
  const int element = size_of(array.type.dtype);
  const int base = array.op == Op::table ? element : std::max(array.attribute<int>(Attribute::alignment), element);
  return std::min(base, element << std::min(operand(access, array_operand + 1).zeros, 10));
}

}  // namespace kiln
