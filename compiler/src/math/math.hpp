// The math library: every math op, in terms of arithmetic, lane by lane, for f32 and f64. docs/language.md has the
// bounds. An f32 function uses no f64, and only rare arguments take a branch: huge angles, and logarithms of what
// is not a positive, normal number.
//
// Each polynomial is a minimax fit, by Remez's algorithm, of the function and on the interval named beside it, weighted
// by its share of the result's relative error.
#pragma once

#include <optional>

#include "real.hpp"

namespace kiln::math {

// exponential.cpp
Real exp(const Real& x);
Real exp(const Pair& x);
Real exp2(const Real& x);
Real expm1(const Real& x);
Real sinh(const Real& x);
Real cosh(const Real& x);
Real tanh(const Real& x);
Real erf(const Real& x);

// logarithm.cpp
Real log(const Real& x);
Real log2(const Real& x);
Real log1p(const Real& x);
Real asinh(const Real& x);
Real acosh(const Real& x);
Real atanh(const Real& x);
Real pow(const Real& x, const Real& y);

/// x as `2^exponent * (1 + fraction)`, with the last factor between sqrt(1/2) and sqrt(2).
struct Binade {
  Real exponent, fraction;
};
/// For a positive, normal x.
Binade split_binade(const Real& x);
/// `value` if x is positive and finite, and else what every logarithm gives.
Real with_log_special_cases(const Real& x, const Real& value);
/// x^y, given |x|^y for finite x other than 0.
Real with_pow_special_cases(const Real& x, const Real& y, const Real& magnitude);

// trigonometry.cpp
Real sin(const Real& x);
Real cos(const Real& x);
Real tan(const Real& x);
Real asin(const Real& x);
Real acos(const Real& x);
Real atan(const Real& x);
Real atan2(const Real& y, const Real& x);
Real hypot(const Real& x, const Real& y);

// approximate.cpp
/// The fast form of an op on f32, if it has one. Only `pow` reads y.
std::optional<Real> approximate(ir::Op op, const Real& x, const Real& y);

}  // namespace kiln::math
