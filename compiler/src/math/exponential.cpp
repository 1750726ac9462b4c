// Exponentials, and what is built on them. Each takes a whole power of two out of its argument, and leaves a polynomial
// a short interval to cover.

#include <numbers>

#include "math.hpp"

namespace kiln::math {
namespace {

/// The nearest integer n to `x * factor`, and the means to multiply by 2^(n + offset).
class PowerOfTwo {
 public:
  PowerOfTwo(const Real& x, double factor, int offset = 0)
      : shift_(rounding_shift(x) + 2 * exponent_bias(x) + offset),
        shifted_(factor == 1 ? x + shift_ : fma(x, factor, shift_)) {}

  Real n() const { return shifted_ - shift_; }

  /// For a power that is a normal number.
  Real value() const { return with_exponent(to_bits(shifted_) - exponent_bias(shifted_)); }

  /// Takes two steps, so that the result overflows, or rounds to a subnormal, as it should.
  Real times(const Real& x) const {
    const Bits both = to_bits(shifted_), first = both >> 1;
    return x * with_exponent(first) * with_exponent(both - first);
  }

 private:
  Real with_exponent(const Bits& biased) const { return from_bits(biased << mantissa_bits(shifted_)); }

  double shift_;
  Real shifted_;  // its low bits hold the power, plus twice the bias
};

/// e^x is infinite, even when halved, above this, and 0 below its negative.
double saturation(const Real& x) { return by_type(x, 105.0, 746.0); }
Real saturated(const Real& x, double limit) { return at_least(at_most(x, limit), -limit); }

/// x - n log(2).
Real remainder(const Real& x, const Real& n) {
  const Pair log_two = log_of_two(x);
  return fma(n, -log_two.low, fma(n, -log_two.high, x));
}

/// (e^r - 1 - r) / r^2, for |r| <= log(2) / 2.
Real exp_tail(const Real& r) {
  return polynomial(r, {0.49999997, 0.16666548, 0.0416672826, 0.00836619921, 0.00138836959},
                    {0.5000000000000006, 0.16666666666666588, 0.041666666666571685, 0.008333333333388995,
                     0.0013888888933349009, 0.0001984126972410958, 2.4801503006657633e-05, 2.7557398938820763e-06,
                     2.7626981004956924e-07, 2.5057903957653002e-08});
}

Real exp_near_zero(const Real& r) { return fma(fma(exp_tail(r), r, 1), r, 1); }

/// e^x * 2^offset, for x that is saturated.
Real scaled_exp(const Real& x, int offset) {
  const PowerOfTwo power(x, std::numbers::log2e, offset);
  return power.times(exp_near_zero(remainder(x, power.n())));
}

/// (e^x - 1) / 2, for x where e^x / 2 is a normal number or overflows by little.
Real half_expm1(const Real& x) {
  const PowerOfTwo power(x, std::numbers::log2e, -1);
  const Real r = remainder(x, power.n()), scale = power.value();
  return fma(fma(exp_tail(r), r * r, r), scale, scale - 0.5);
}

/// 2^x, for x that is saturated.
Real finite_exp2(const Real& x) {
  const PowerOfTwo power(x, 1);
  const Real r = x - power.n();
  // 2^r, for |r| <= 1/2.
  return power.times(
      polynomial(r, {1, 0.693147182, 0.240226477, 0.0555036031, 0.00961847045, 0.0013390627, 0.000153409463},
                 {1, 0.6931471805599453, 0.2402265069591013, 0.05550410866482326, 0.009618129107597696,
                  0.001333355814619342, 0.0001540353045113556, 1.5252733922422526e-05, 1.3215438522820586e-06,
                  1.0178059185890421e-07, 7.073215120726336e-09, 4.451694139420934e-10}));
}

/// Where expm1(x) and tanh(x) round to x. Their formulas would lose a subnormal's last bit, and the sign of zero.
Val<bool> is_tiny(const Real& x) { return abs(x) < by_type(x, 0x1p-26, 0x1p-55); }

}  // namespace

Real exp(const Real& x) { return scaled_exp(saturated(x, saturation(x)), 0); }

Real exp(const Pair& x) {
  const Real high = saturated(x.high, saturation(x.high));
  const PowerOfTwo power(high, std::numbers::log2e);
  return power.times(exp_near_zero(remainder(high, power.n()) + select(high == x.high, x.low, 0)));
}

Real exp2(const Real& x) { return finite_exp2(saturated(x, by_type(x, 152.0, 1077.0))); }

Real expm1(const Real& x) {
  return select(is_tiny(x), x, 2 * half_expm1(at_least(at_most(x, by_type(x, 89.0, 710.0)), -40)));
}

Real sinh(const Real& x) {
  const Real a = abs(x), z = a * a;
  // (sinh(a) / a - 1) / z, for a <= 1.
  const Real tail =
      polynomial(z, {0.166667163, 0.00833026785, 0.000203737131},
                 {0.16666666666666669, 0.008333333333332912, 0.00019841269841593405, 2.7557319106760556e-06,
                  2.5052130997669727e-08, 1.605665929243186e-10, 7.776594764729406e-13});
  const Real half = scaled_exp(at_most(a, saturation(x)), -1);
  return flip_sign(select(a < 1, fma(tail * z, a, a), half - 0.25 / half), sign_bit(x));
}

Real cosh(const Real& x) {
  const Real half = scaled_exp(at_most(abs(x), saturation(x)), -1);
  return half + 0.25 / half;
}

Real tanh(const Real& x) {
  const Real half = half_expm1(at_most(2 * abs(x), 40));
  // An inexact division might miss 1, from either side.
  const Real ratio = half / (half + 1);
  const Real bounded = has_ieee_arithmetic() ? ratio : select(half > 0x1p56, 1, at_most(ratio, 1));
  return select(is_tiny(x), x, flip_sign(bounded, sign_bit(x)));
}

Real erf(const Real& x) {
  const Real a = at_most(abs(x), by_type(x, 4.0, 6.0));
  // erf(a) / a - 1, in a^2, for a <= 1.
  const Real tail = polynomial(
      a * a, {0.128379166, -0.37612626, 0.112835787, -0.0268533472, 0.00518716453, -0.000799788628, 7.80705595e-05},
      {0.12837916709551256, -0.37612638903183343, 0.11283791670936949, -0.02686617064195855, 0.0052239775967263995,
       -0.000854832548421509, 0.00012055280459136594, -1.492446455351623e-05, 1.6444131223720303e-06,
       -1.6183785375562215e-07, 1.3615503805682092e-08, -7.60490350595481e-10});
  // log2(1 - erf(a)), in a - 1, from a = 1 to where erf rounds to 1.
  const Real log_of_rest = polynomial(
      a - 1, {-2.66841674, -3.80722141, -1.2164011, -0.0597045124, 0.0139615545, -0.00239076954, 0.000199126123},
      {-2.6684166967815997, -3.8072253458535386, -1.2163466576903972, -0.059959989942472404, 0.014475749016009962,
       -0.0028535029807430635, 0.00034235322235136783, 3.799936701791866e-05, -3.936119582887017e-05,
       1.4123798308889209e-05, -3.2507805323135534e-06, 4.2645208349461017e-07, 1.2337964820543442e-08,
       -2.026013309171419e-08, 4.672779561709228e-09, -5.296862381857821e-10, 2.5435720811197486e-11});
  return flip_sign(select(a < 1, fma(tail, a, a), 1 - finite_exp2(log_of_rest)), sign_bit(x));
}

}  // namespace kiln::math
