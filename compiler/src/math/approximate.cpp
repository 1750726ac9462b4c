// The fast forms of f32 functions: the target's own approximations if it has them, and otherwise short polynomials.
// They may take a subnormal for zero.

#include <numbers>

#include "kiln/compiler/threads.hpp"
#include "math.hpp"

namespace kiln::math {
namespace {

bool is_native() { return target().has(Feature::approximate_math); }

Real fast_exp2(const Real& x) {
  if (is_native()) return approx_exp2(x);
  // At the two limits, the scale's bits are those of 0 and of infinity.
  const Real limited = at_least(at_most(x, 128), -127), n = floor(limited);
  const Real scale = from_bits(to_bits(n + (rounding_shift(x) + exponent_bias(x))) << mantissa_bits(x));
  // 2^r, for r from 0 to 1.
  return scale * polynomial(limited - n, {1, 0.693045139, 0.241278663, 0.0522449054, 0.0134254936});
}

Real fast_log2(const Real& x) {
  if (is_native()) return approx_log2(x);
  const auto [exponent, f] = split_binade(x);
  // log2(1 + f) / f.
  const Real slope = polynomial(f, {1.44271374, -0.721128523, 0.479326725, -0.367539316, 0.322417289, -0.206728667});
  return with_log_special_cases(x, fma(slope, f, exponent));
}

/// sin(pi t).
Real sin_of_half_turns(const Real& t) {
  const Real n = round(t), r = t - n;
  // sin(pi r) / r, in r^2, for |r| <= 1/2.
  const Real sine = r * polynomial(r * r, {3.14158201, -5.16714239, 2.54189467, -0.55462414});
  return flip_sign(sine, to_bits(n + rounding_shift(t)) << 31);
}

Real fast_sin(const Real& x) { return is_native() ? approx_sin(x) : sin_of_half_turns(x * std::numbers::inv_pi); }
Real fast_cos(const Real& x) {
  return is_native() ? approx_cos(x) : sin_of_half_turns(fma(x, std::numbers::inv_pi, 0.5));
}

}  // namespace

std::optional<Real> approximate(ir::Op op, const Real& x, const Real& y) {
  switch (op) {
    case ir::Op::exp: return fast_exp2(x * std::numbers::log2e);
    case ir::Op::exp2: return fast_exp2(x);
    case ir::Op::log: return fast_log2(x) * std::numbers::ln2;
    case ir::Op::log2: return fast_log2(x);
    case ir::Op::pow: return with_pow_special_cases(x, y, select(abs(x) == 1, 1, fast_exp2(y * fast_log2(abs(x)))));
    case ir::Op::sin: return fast_sin(x);
    case ir::Op::cos: return fast_cos(x);
    case ir::Op::tanh: return is_native() ? std::optional(approx_tanh(x)) : std::nullopt;
    case ir::Op::rsqrt: return is_native() ? std::optional(approx_rsqrt(x)) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace kiln::math
