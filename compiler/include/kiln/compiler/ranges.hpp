// What is known of each integer and boolean: its bounds, and a power of two that divides it. The analysis follows
// arguments' specs, loop bounds, branch conditions and `assume`.
//
//   Ranges ranges(function);
//   if (ranges.operand(division, 1).min > 0) ...   // this divisor is never zero
#pragma once

#include <array>
#include <limits>

#include "kiln/ir/function.hpp"

namespace kiln {

/// It holds for every lane. A u64 is described as the i64 of the same bits.
struct Interval {
  i64 min = std::numeric_limits<i64>::min();
  i64 max = std::numeric_limits<i64>::max();
  int zeros = 0;  // low bits known to be 0

  static Interval of(DType dtype);

  bool is_constant() const { return min == max; }
  bool is_natural() const { return min >= 0; }
  bool fits(DType dtype) const { return min >= of(dtype).min && max <= of(dtype).max; }
  bool contains(i64 value) const { return min <= value && value <= max; }
};

class Ranges {
 public:
  explicit Ranges(const ir::Function& function);

  /// Holds wherever the value is visible.
  Interval of(ir::Value value) const { return facts_[value].result; }
  /// Holds where the instruction runs, for any of its first four operands; often tighter than `of`.
  Interval operand(ir::Value instruction, int operand) const { return facts_[instruction].operands[operand]; }
  /// Whether an add, sub, mul or shl, or a loop's counter plus its step, is known to fit its type.
  bool never_wraps(ir::Value instruction) const { return facts_[instruction].never_wraps; }
  /// The bytes, a power of two, that an access's address is aligned to. The offset is the operand after the array.
  int alignment(const ir::Function& function, ir::Value access, int array_operand = 0) const;

 private:
  class Solver;

  struct Facts {
    Interval result;
    std::array<Interval, 4> operands;
    bool never_wraps = false;
  };
  ir::ValueMap<Facts> facts_;
};

}  // namespace kiln
