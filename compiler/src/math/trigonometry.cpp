// The circular functions and their inverses. An angle is first brought to within an eighth of a turn of an axis: by
// subtracting pi/2 in pieces, or, if it is huge, by multiplying its mantissa with the bits of 2/pi that matter.

#include <bit>
#include <cmath>
#include <numbers>

#include "kiln/compiler/vector.hpp"
#include "math.hpp"

namespace kiln::math {
namespace {

/// The angle `quadrant * pi/2 + rest`. Only the two low bits of the quadrant count.
struct Angle {
  Bits quadrant;
  Real rest;
};

Pair half_pi(const Real& x) {
  return {like(x, std::numbers::pi / 2), like(x, by_type(x, -0x1.777a5cp-25, 0x1.1a62633145c07p-54))};
}

/// `quarters * pi/2 - x`, for 1 or 2 quarters.
Real quarter_turns_less(int quarters, const Real& x) {
  const Pair quarter = half_pi(x);
  return (quarter.high * quarters - x) + quarter.low * quarters;
}

/// Pieces that add up to pi/2, and the angle up to which subtracting their multiples in turn is accurate.
struct Pieces {
  std::vector<double> of_half_pi;
  double limit;
};

Pieces pieces_for(const Real& x) {
  if (has_ieee_arithmetic()) {
    return by_type<Pieces>(x, {{0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50}, 0x1p17},
                           {{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}, 0x1p40});
  }
  // Without a fused fma, the products themselves must be exact.
  return by_type<Pieces>(x, {{0x1.922p+0, -0x1.2afp-18, 0x1.0b48p-34, -0x1.ee59dap-50}, 0x1p10},
                         {{0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104}, 0x1p20});
}

/// Word i of the bits of 2/pi, after a first word of zeros.
u64 two_over_pi_word(int i, int width) {
  static constexpr auto fraction = std::to_array<u64>(
      {0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
       0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
       0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
       0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab, 0xf0cfbc209af4361d});
  const int first_bit = (i - 1) * width;
  return i == 0 ? 0 : fraction[first_bit / 64] << (first_bit % 64) >> (64 - width);
}

/// Three words of those bits, from bit `start` on, which is at most `last_start`. Selects stand in for a table, which a
/// vector would have to read lane by lane.
std::array<Bits, 3> two_over_pi_window(const Bits& start, int last_start) {
  const int width = bits_of(start.dtype());
  const unsigned last_word = last_start / width;
  std::vector<Operand> words = generate(static_cast<int>(last_word) + 4, [&](int i) {
    return Operand(constant(two_over_pi_word(i, width), start.dtype()));
  });
  for (unsigned step = std::bit_floor(last_word); step > 0; step /= 2) {
    const Val skips = (start & (step * width)) != 0;
    for (unsigned i = 0; i < step + 3 && i + step < words.size(); ++i) {
      words[i] = select(skips, words[i + step], words[i]);
    }
  }
  const Bits shift = start & (width - 1);
  return generate<3>([&](int i) { return Bits(words[i]) << shift | Bits(words[i + 1]) >> 1 >> (width - 1 - shift); });
}

/// Payne and Hanek's reduction, for a positive x.
Angle reduce_huge(const Real& x) {
  const int width = bits_of(x.dtype()), digits = mantissa_bits(x), bias = exponent_bias(x);
  const Bits mantissa = (to_bits(x) & ((u64{1} << digits) - 1)) | (u64{1} << digits);
  // The bits of 2/pi before the window would only add whole turns.
  const int to_start = width - 2 - digits - bias;
  const auto window =
      two_over_pi_window((to_bits(x) >> digits) + (~u64{0} >> (64 - width) & to_start), 2 * bias + to_start);

  // The angle in turns, as a fraction of two words, of which the low one is taken as signed.
  const Bits middle = mantissa * window[1], low = middle + mul_hi(mantissa, window[2]);
  const Bits high = mantissa * window[0] + mul_hi(mantissa, window[1]) + cast(low < middle, low.dtype());
  const Bits rounded = high + (low >> (width - 1));
  const Bits quadrant = (rounded + (u64{1} << (width - 3))) >> (width - 2);
  const Bits rest = rounded - (quadrant << (width - 2));

  const auto real = [&](const Bits& word) { return cast(bitcast(word, signed_of_size(width / 8)), x.dtype()); };
  const i64 spilled = (i64{1} << (width - digits)) - 1;
  const Pair leading = exact_sum(real(rest & ~spilled), real(rest & spilled));
  const Pair angle = product(exact_sum(leading.high, fma(real(low), std::ldexp(1.0, -width), leading.low)), half_pi(x));
  return {quadrant, (angle.high + angle.low) * std::ldexp(1.0, 2 - width)};
}

/// Of |x|. The rest of an infinity is NaN.
Angle reduce(const Real& x) {
  const Real a = abs(x), shifted = fma(a, 2 / std::numbers::pi, rounding_shift(x)), n = shifted - rounding_shift(x);
  const Pieces pieces = pieces_for(x);
  Var quadrant = to_bits(shifted);
  Var rest = a;
  for (const double piece : pieces.of_half_pi) rest = fma(n, -piece, rest);
  const Val is_huge = a > pieces.limit;
  when(lane_any(is_huge), [&] {
    const Angle huge = reduce_huge(a);
    quadrant = select(is_huge, huge.quadrant, quadrant);
    rest = select(is_huge, select(a < infinity, huge.rest, not_a_number), rest);
  });
  return {quadrant, rest};
}

Real sin_near_zero(const Real& r) {
  const Real z = r * r;
  // (sin(r) / r - 1) / z, for |r| <= 0.8.
  const Real tail = polynomial(z, {-0.166666538, 0.00833209511, -0.000195055414},
                               {-0.1666666666666662, 0.008333333333319726, -0.00019841269827637224,
                                2.75573129334688e-06, -2.505063868287439e-08, 1.5889842217086302e-10});
  return fma(tail, z * r, r);
}

/// For |r| <= 0.8.
Real cos_near_zero(const Real& r) {
  return polynomial(r * r, {1, -0.5, 0.0416666418, -0.00138871302, 2.44120947e-05},
                    {1, -0.5, 0.041666666666666574, -0.0013888888888869768, 2.4801587286779648e-05,
                     -2.7557313576356395e-07, 2.087561841873785e-09, -1.1354250478395352e-11});
}

/// Bit `bit` of the quadrant, as a sign bit.
Bits as_sign(const Bits& quadrant, int bit) { return (quadrant & (1 << bit)) << (bits_of(quadrant.dtype()) - 1 - bit); }

Real sin_of(const Angle& angle) {
  const Real value = select((angle.quadrant & 1) == 0, sin_near_zero(angle.rest), cos_near_zero(angle.rest));
  return flip_sign(value, as_sign(angle.quadrant, 1));
}

/// asin(a) for a <= 1/2, and otherwise acos(a) / 2, which is asin(sqrt((1 - a) / 2)).
Real folded_asin(const Real& a) {
  const Real z = select(a <= 0.5, a * a, fma(a, -0.5, 0.5)), s = select(a <= 0.5, a, sqrt(z));
  // (asin(s) / s - 1) / z, for s <= 1/2.
  const Real tail =
      polynomial(z, {0.166667536, 0.0749525204, 0.0454760417, 0.0241520815, 0.042211853},
                 {0.16666666666665383, 0.07500000000342898, 0.0446428568236047, 0.03038195932613003,
                  0.022371753648571246, 0.017359769181034112, 0.01388461782470837, 0.01217315031250308,
                  0.0065114188320341505, 0.019572338896804337, -0.016291584316418754, 0.03195723937915913});
  return fma(tail, z * s, s);
}

/// atan(t), or where `inverted` holds atan(1 / t), for t from 0 to 1.
Real unfolded_atan(const Real& t, const Val<bool>& inverted) {
  const Real z = t * t;
  // (atan(t) / t - 1) / z.
  const Real tail = polynomial(
      z,
      {-0.333331525, 0.199937671, -0.14211008, 0.106658317, -0.0755189136, 0.0432086661, -0.0163663458, 0.00292038755},
      {-0.3333333333333307,    0.19999999999951756,   -0.1428571428258857,     0.11111111007356314,
       -0.0909090700804043,    0.07692279891573074,   -0.06666404443829257,    0.058805299240082605,
       -0.05253527277914036,   0.0472235000617444,    -0.04219247827009207,    0.03664324609686477,
       -0.029905883983934352,  0.021987245840113856,  -0.013902735526175573,   0.00719799542270784,
       -0.0028856649094804237, 0.0008315786841254066, -0.00015221518854774554, 1.3230398281792158e-05});
  const Real angle = fma(tail * z, t, t);
  return select(inverted, quarter_turns_less(1, angle), angle);
}

}  // namespace

Real sin(const Real& x) { return flip_sign(sin_of(reduce(x)), sign_bit(x)); }

Real cos(const Real& x) {
  const Angle angle = reduce(x);
  return sin_of({angle.quadrant + 1, angle.rest});
}

Real tan(const Real& x) {
  const Angle angle = reduce(x);
  const Real sine = sin_near_zero(angle.rest), cosine = cos_near_zero(angle.rest);
  const Val is_even = (angle.quadrant & 1) == 0;
  const Real ratio = select(is_even, sine, cosine) / select(is_even, cosine, sine);
  return flip_sign(ratio, as_sign(angle.quadrant, 0) ^ sign_bit(x));
}

Real asin(const Real& x) {
  const Real a = abs(x), folded = folded_asin(a);
  return flip_sign(select(a <= 0.5, folded, quarter_turns_less(1, 2 * folded)), sign_bit(x));
}

Real acos(const Real& x) {
  const Real a = abs(x), folded = folded_asin(a);
  const Real near_ends = select(x > 0, 2 * folded, quarter_turns_less(2, 2 * folded));
  return select(a <= 0.5, quarter_turns_less(1, flip_sign(folded, sign_bit(x))), near_ends);
}

Real atan(const Real& x) {
  const Real a = abs(x);
  return flip_sign(unfolded_atan(select(a > 1, 1 / a, a), a > 1), sign_bit(x));
}

Real atan2(const Real& y, const Real& x) {
  const Real run = abs(x), rise = abs(y);
  const Val is_steep = rise > run;
  const Real small = select(is_steep, run, rise), large = select(is_steep, rise, run);
  // A division by way of the reciprocal fails where that is subnormal.
  const Real scale = has_ieee_arithmetic() ? like(x, 1) : select(large > 0x1p100, like(x, 0.25), 1);
  const Real ratio = select(small == large, select(large == 0, large, 1), (small * scale) / (large * scale));
  const Real angle = unfolded_atan(ratio, is_steep);
  return flip_sign(select(sign_bit(x) == 0, angle, quarter_turns_less(2, angle)), sign_bit(y));
}

Real hypot(const Real& x, const Real& y) {
  // Far from 1, the squares would overflow or lose digits, so both sides are scaled first.
  const double far = by_type(x, 0x1p50, 0x1p400), step = by_type(x, 0x1p100, 0x1p700);
  const Real size = abs(x) + abs(y);
  const auto scale = [&](double factor) {
    return select(size > far, 1 / factor, select(size < 1 / far, like(x, factor), 1));
  };
  const Real a = x * scale(step), b = y * scale(step);
  return select((abs(x) == infinity) | (abs(y) == infinity), infinity, sqrt(fma(a, a, b * b)) * scale(1 / step));
}

}  // namespace kiln::math
