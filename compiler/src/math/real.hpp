// What the math functions are made of: access to a float's bits, polynomials, and arithmetic in twice the precision.
// All of it stays accurate on a target that does not fuse `fma`.
#pragma once

#include <initializer_list>
#include <limits>

#include "kiln/compiler/math.hpp"

namespace kiln::math {

using Real = Val<Dyn>;  // f32 or f64, of any lanes
using Bits = Val<Dyn>;  // the unsigned type of the same size

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Whether `fma` is fused, and division holds over the whole range.
bool has_ieee_arithmetic();

/// The one that suits x's type.
template <class T>
T by_type(const Real& x, T for_f32, T for_f64) {
  return x.dtype() == DType::f32 ? for_f32 : for_f64;
}

inline int mantissa_bits(const Real& x) { return float_format(x.dtype()).mantissa_bits; }
inline int exponent_bias(const Real& x) { return float_format(x.dtype()).exponent_bias; }

/// A number with the type and lanes of x.
inline Real like(const Real& x, double number) { return constant(number, x.dtype(), x.lanes()); }
inline Bits to_bits(const Real& x) { return bitcast(x, unsigned_of_size(size_of(x.dtype()))); }
inline Real from_bits(const Bits& bits) { return bitcast(bits, bits.dtype() == DType::u32 ? DType::f32 : DType::f64); }

Bits sign_bit(const Real& x);
/// -x where `sign` has its top bit set; its other bits must be clear.
inline Real flip_sign(const Real& x, const Bits& sign) { return from_bits(to_bits(x) ^ sign); }

// These pass a NaN on, and cost less than `min` and `max`, which must also order the zeros.
inline Real at_most(const Real& x, double limit) { return select(x > limit, limit, x); }
inline Real at_least(const Real& x, double limit) { return select(x < limit, limit, x); }

/// Adding this to a small number rounds it to an integer, which the sum's low bits then hold.
inline double rounding_shift(const Real& x) { return by_type(x, 0x1.8p23, 0x1.8p52); }

/// From the constant term up.
using Coefficients = std::initializer_list<double>;
Real polynomial(const Real& x, Coefficients coefficients);
inline Real polynomial(const Real& x, Coefficients for_f32, Coefficients for_f64) {
  return polynomial(x, by_type(x, for_f32, for_f64));
}

/// The number `high + low`, where `low` is far the smaller.
struct Pair {
  Real high, low;
};

/// Exact, if `large` is 0 or its exponent is at least that of `small`.
Pair exact_sum(const Real& large, const Real& small);
Pair exact_product(const Real& a, const Real& b);
Pair product(const Pair& a, const Pair& b);
/// `c - a * b`, for a product that nearly cancels c.
Real residual(const Real& c, const Real& a, const Real& b);

/// log(2), with a `high` so short that its product with any exponent is exact.
Pair log_of_two(const Real& x);

}  // namespace kiln::math
