#include "interval_arithmetic.hpp"

#include <algorithm>
#include <bit>

namespace kiln {

using ir::Op;

namespace {

__extension__ using i128 = __int128;

constexpr int max_zeros = 62;

Interval anything(DType dtype, int zeros = 0) {
  Interval all = Interval::of(dtype);
  all.zeros = std::min(zeros, bits_of(dtype) - 1);
  return all;
}

/// The interval around exact results, or the whole type if one of them would wrap.
IntervalResult spanning(std::initializer_list<i128> ends, int zeros, DType dtype) {
  const auto [low, high] = std::minmax(ends);
  const Interval all = Interval::of(dtype);
  if (low < (dtype == DType::u64 ? 0 : all.min) || high > all.max) return {anything(dtype, zeros)};
  return {{static_cast<i64>(low), static_cast<i64>(high), std::min(zeros, max_zeros)}, true};
}

i128 magnitude(Interval a) { return std::max(-i128{a.min}, i128{a.max}); }

/// Every bit that either natural number may have.
i64 all_bits(Interval a, Interval b) {
  return static_cast<i64>(std::bit_ceil(static_cast<u64>(std::max(a.max, b.max)) + 1) - 1);
}

/// The low zeros of a result, which survive wrapping.
int zeros_of(Op op, Interval a, Interval b, std::optional<int> shift) {
  switch (op) {
    case Op::mul: return a.zeros + b.zeros;
    case Op::shl: return a.zeros + shift.value_or(0);
    case Op::shr: return shift ? std::max(a.zeros - *shift, 0) : 0;
    case Op::div:
      return b.is_constant() && b.min > 0
                 ? std::max(a.zeros - b.zeros, 0) * std::has_single_bit(static_cast<u64>(b.min))
                 : 0;
    case Op::bit_and: return std::max(a.zeros, b.zeros);
    case Op::neg:
    case Op::abs: return a.zeros;
    case Op::add:
    case Op::sub:
    case Op::rem:
    case Op::min:
    case Op::max:
    case Op::bit_or:
    case Op::bit_xor: return std::min(a.zeros, b.zeros);
    default: return 0;
  }
}

Interval apply_to_booleans(Op op, Interval a, Interval b) {
  switch (op) {
    case Op::bit_and: return {a.min & b.min, a.max & b.max};
    case Op::bit_or: return {a.min | b.min, a.max | b.max};
    case Op::bit_not: return {1 - a.max, 1 - a.min};
    default: return a.is_constant() && b.is_constant() ? exactly(a.min ^ b.min) : Interval{0, 1};
  }
}

}  // namespace

Interval Interval::of(DType dtype) {
  if (size_of(dtype) == 8 || is_float(dtype)) return {};
  return {lowest(dtype).integer(), highest(dtype).integer()};
}

Interval exactly(i64 value) { return {value, value, std::min(std::countr_zero(static_cast<u64>(value)), max_zeros)}; }

Interval join(Interval a, Interval b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max), std::min(a.zeros, b.zeros)};
}

Interval meet(Interval a, Interval b) {
  const Interval both{std::max(a.min, b.min), std::min(a.max, b.max), std::max(a.zeros, b.zeros)};
  return both.min <= both.max ? both : a;  // facts that contradict each other are in code that never runs
}

Interval cast(Interval a, DType from, DType to) {
  if (is_float(from) || is_float(to) || to == DType::boolean) return Interval::of(to);
  return a.fits(to) ? a : anything(to, a.zeros);
}

IntervalResult apply(Op op, DType dtype, Interval a, Interval b) {
  if (dtype == DType::boolean) return {apply_to_booleans(op, a, b)};
  const int bits = bits_of(dtype);
  const std::optional<int> shift = b.is_constant() ? std::optional(static_cast<int>(b.min & (bits - 1))) : std::nullopt;
  const int zeros = zeros_of(op, a, b, shift);
  const auto from = [&](std::initializer_list<i128> ends) { return spanning(ends, zeros, dtype); };
  const i128 a0 = a.min, a1 = a.max, b0 = b.min, b1 = b.max;

  if (op == Op::popcount || op == Op::clz || op == Op::ctz) return from({0, bits});
  if (op == Op::bit_and && (a.is_natural() || b.is_natural())) {
    return from({0, !a.is_natural() ? b1 : !b.is_natural() ? a1 : std::min(a1, b1)});
  }
  if (!is_ordered(a, dtype) || !is_ordered(b, dtype)) return {anything(dtype, zeros)};
  const bool natural = a.is_natural() && b.is_natural();
  switch (op) {
    case Op::add: return from({a0 + b0, a1 + b1});
    case Op::sub: return from({a0 - b1, a1 - b0});
    case Op::mul: return from({a0 * b0, a0 * b1, a1 * b0, a1 * b1});
    case Op::neg: return from({-a0, -a1});
    case Op::abs: return from({0, magnitude(a)});
    case Op::min: return from({std::min(a0, b0), std::min(a1, b1)});
    case Op::max: return from({std::max(a0, b0), std::max(a1, b1)});
    case Op::bit_not: return is_signed(dtype) ? from({~a0, ~a1}) : IntervalResult{anything(dtype)};
    case Op::div:
      if (b.min > 0) return from({a0 / b0, a0 / b1, a1 / b0, a1 / b1});
      return from({natural ? 0 : -magnitude(a), magnitude(a)});
    case Op::rem: {
      const i128 bound = b.contains(0) ? magnitude(a) : std::min(magnitude(a), magnitude(b) - 1);
      return from({a.is_natural() ? 0 : -bound, a1 <= 0 ? 0 : std::min(a1, bound)});
    }
    case Op::shl:
      if (shift) return from({a0 * (i128{1} << *shift), a1 * (i128{1} << *shift)});
      break;
    case Op::shr: return shift ? from({a0 >> *shift, a1 >> *shift}) : from({a0, a1, 0, a0 < 0 ? -1 : 0});
    case Op::mul_hi:
      if (natural) return from({0, a1 * b1 >> bits});
      break;
    case Op::bit_or:
    case Op::bit_xor:
      if (natural) return from({0, all_bits(a, b)});
      break;
    default: break;
  }
  return {anything(dtype, zeros)};
}

}  // namespace kiln
