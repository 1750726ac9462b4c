// What each integer op makes of the intervals of its operands.
#pragma once

#include <optional>

#include "kiln/compiler/ranges.hpp"

namespace kiln {

struct IntervalResult {
  Interval interval;
  bool never_wraps = false;
};

/// For an op other than a comparison whose operands and result all have the type `dtype`.
IntervalResult apply(ir::Op op, DType dtype, Interval a, Interval b);
Interval cast(Interval a, DType from, DType to);

/// The least interval that holds both.
Interval join(Interval a, Interval b);
/// What is known when both hold.
Interval meet(Interval a, Interval b);
Interval exactly(i64 value);

/// Whether the order of the interval's numbers is that of the values: not so for a u64 that may have its top bit set.
inline bool is_ordered(Interval a, DType dtype) { return dtype != DType::u64 || a.is_natural(); }

}  // namespace kiln
