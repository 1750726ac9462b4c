// Logarithms, and what is built on them. Each reads the exponent from its argument's bits, and leaves a polynomial a
// short interval around 1.

#include <cmath>
#include <numbers>

#include "kiln/compiler/vector.hpp"
#include "math.hpp"

namespace kiln::math {
namespace {

/// The bits that a positive, normal x has more than a number between sqrt(1/2) and sqrt(2), modulo the width.
Bits excess_exponent(const Real& x) {
  const u64 mantissa = (u64{1} << mantissa_bits(x)) - 1;
  return (to_bits(x) - encode_float(std::numbers::sqrt2 / 2, x.dtype())) & ~static_cast<i64>(mantissa);
}

/// It goes by way of 32 bits, as few SIMD units convert or shift a signed 64-bit integer.
Real exponent_value(const Real& x, const Bits& excess) {
  const int dropped = bits_of(x.dtype()) - 32;
  return cast(cast<i32>(excess >> dropped) >> (mantissa_bits(x) - dropped), x.dtype());
}

/// As `split_binade`, for subnormals too.
Binade split_any_binade(const Real& x) {
  const int lift = mantissa_bits(x);
  const Val is_subnormal = x < std::ldexp(1.0, 1 - exponent_bias(x));
  const Binade lifted = split_binade(select(is_subnormal, x * std::ldexp(1.0, lift), x));
  return {select(is_subnormal, lifted.exponent - lift, lifted.exponent), lifted.fraction};
}

/// log(1 + f) - f, for the fraction of a binade.
Real log_tail(const Real& f) {
  if (f.dtype() == DType::f32) {
    // (log(1 + f) - f) / f^2.
    return f * f *
           polynomial(f, {-0.499999881, 0.333333254, -0.250016212, 0.200020686, -0.16608192, 0.141792938, -0.13248162,
                          0.129238755, -0.0763322711});
  }
  // A division saves 14 terms: log(1 + f) is 2 atanh(s), and 2 s is f - s f. This is (2 atanh(s) / s - 2) / z.
  const Real s = f / (f + 2), z = s * s;
  const Real tail = polynomial(z, {0.6666666666666742, 0.39999999999360314, 0.2857142875556502, 0.22222197119147868,
                                   0.18183644778385422, 0.1531187588705469, 0.14818798988221965});
  return s * fma(tail, z, -f);
}

Real log_of(const Binade& x) {
  const Pair log_two = log_of_two(x.fraction);
  return fma(x.exponent, log_two.high, x.fraction + fma(x.exponent, log_two.low, log_tail(x.fraction)));
}

Real log2_of(const Binade& x) {
  // The leading 1 of log2(e) is kept apart, so that the fraction itself is never rounded.
  const Real rest = fma(x.fraction, 0.44269504088896340736, log_tail(x.fraction) * std::numbers::log2e);
  return x.exponent + (x.fraction + rest);
}

/// Subnormals and special cases would be a third of the work, so one comparison sets them aside.
Real logarithm(const Real& x, Real (*of)(const Binade&)) {
  const u64 least_normal = u64{1} << mantissa_bits(x);
  const Val is_rare = to_bits(x) - least_normal >= float_format(x.dtype()).infinity - least_normal;
  Var result = of(split_binade(x));
  when(lane_any(is_rare), [&] { result = with_log_special_cases(x, of(split_any_binade(x))); });
  return result;
}

/// log(1 + x), doubling 1 + x first where `doubled` holds. It never rounds 1 + x, except to learn its exponent.
Real log1p_of(const Real& x, const Operand& doubled) {
  const Real sum = x + 1;
  const Bits excess = excess_exponent(sum);
  // The scale itself may be subnormal, but four times it is not.
  const Real four_scales = from_bits(to_bits(like(x, 4)) - excess);
  const Real fraction = from_bits(to_bits(x) - excess) + fma(four_scales, 0.25, -1);
  const Real exponent = exponent_value(x, excess);
  return with_log_special_cases(sum, log_of({select(doubled, exponent + 1, exponent), fraction}));
}

/// Where sqrt(x^2 + 1) and sqrt(x^2 - 1) round to x.
Val<bool> is_huge(const Real& x) { return x > by_type(x, 0x1p13, 0x1p27); }

/// The logarithm with about 10 bits to spare, as pow multiplies its error by up to 745.
Pair long_log(const Binade& x) {
  const Real& f = x.fraction;
  const Pair divisor = exact_sum(like(f, 2), f);
  const Real reciprocal = 1 / divisor.high, quotient = f * reciprocal;
  const Pair s{quotient, fma(-quotient, divisor.low, residual(f, quotient, divisor.high)) * reciprocal};
  const Pair z = product(s, s);

  // log(1 + f) = 2 s + s z (2/3 + z tail).
  const Real tail = polynomial(z.high, {0.400001585, 0.285464495, 0.234356269},
                               {0.4000000000000249, 0.2857142856998248, 0.22222222541692982, 0.18181782394008875,
                                0.15386851045975405, 0.13254576277663105, 0.13217629450840113});
  const Real third_low = like(f, by_type(f, -0x1.555556p-26, 0x1.5555555555555p-55));
  const Pair cubic = product(product(s, z), exact_sum(like(f, 2.0 / 3), fma(tail, z.high, third_low)));

  const Pair log_two = log_of_two(f);
  const Pair linear = exact_sum(x.exponent * log_two.high, 2 * s.high);
  const Pair sum = exact_sum(linear.high, cubic.high);
  return exact_sum(sum.high, fma(x.exponent, log_two.low, fma(s.low, 2, cubic.low) + (linear.low + sum.low)));
}

}  // namespace

Binade split_binade(const Real& x) {
  const Bits excess = excess_exponent(x);
  return {exponent_value(x, excess), from_bits(to_bits(x) - excess) - 1};
}

Real with_log_special_cases(const Real& x, const Real& value) {
  const Real special = select(x < 0, not_a_number, select(x == 0, -infinity, x));
  return select((x > 0) & (x < infinity), value, special);
}

Real with_pow_special_cases(const Real& x, const Real& y, const Real& magnitude) {
  const Val is_zero = x == 0, is_infinite = abs(x) == infinity;
  const Val is_whole = trunc(y) == y, is_odd = is_whole & (trunc(y * 0.5) != y * 0.5);
  const Real extreme = select(is_zero == (y < 0), like(x, infinity), 0);
  const Real finite = select((x < 0) & !is_whole, not_a_number, magnitude);
  const Real power = flip_sign(select(is_zero | is_infinite, extreme, finite), select(is_odd, sign_bit(x), 0));
  return select((x == 1) | (y == 0), 1, select(is_nan(x) | is_nan(y), not_a_number, power));
}

Real log(const Real& x) { return logarithm(x, log_of); }

Real log2(const Real& x) { return logarithm(x, log2_of); }

Real log1p(const Real& x) { return select(x == 0, x, log1p_of(x, false)); }

Real asinh(const Real& x) {
  const Real a = abs(x), square = a * a;
  return flip_sign(log1p_of(select(is_huge(a), a - 1, a + square / (1 + sqrt(square + 1))), is_huge(a)), sign_bit(x));
}

Real acosh(const Real& x) {
  const Real t = x - 1;
  return select(t < 0, not_a_number, log1p_of(select(is_huge(x), t, t + sqrt(fma(t, t, t + t))), is_huge(x)));
}

Real atanh(const Real& x) {
  const Real a = abs(x), twice = a + a;
  const Real finite = 0.5 * log1p_of(fma(twice, a / (1 - a), twice), false);
  return flip_sign(select(a < 1, finite, select(a == 1, like(x, infinity), not_a_number)), sign_bit(x));
}

Real pow(const Real& x, const Real& y) {
  // Past this bound, the power of every x but 1 is 0 or infinite.
  const Real finite_y = at_least(at_most(y, 0x1p70), -0x1p70);
  const Pair log_x = long_log(split_any_binade(abs(x)));
  const Pair leading = exact_product(log_x.high, finite_y);
  return with_pow_special_cases(x, y, exp(Pair{leading.high, fma(log_x.low, finite_y, leading.low)}));
}

}  // namespace kiln::math
