#include "real.hpp"

#include "kiln/compiler/threads.hpp"

namespace kiln::math {
namespace {

/// Two parts of half the digits each, whose products need no rounding.
Pair halves(const Real& x) {
  const Real high = from_bits(to_bits(x) & by_type<u64>(x, 0xffff'f000, 0xffff'ffff'f800'0000));
  return {high, x - high};
}

}  // namespace

bool has_ieee_arithmetic() { return target().has(Feature::ieee_arithmetic); }

Bits sign_bit(const Real& x) { return to_bits(x) & (u64{1} << (bits_of(x.dtype()) - 1)); }

Real polynomial(const Real& x, Coefficients coefficients) {
  // In a long one, terms join two at a time, which halves the chain of dependent ops; for accuracy, not the first two.
  const double* c = coefficients.begin();
  std::size_t left = coefficients.size() - 1;
  const std::size_t single_terms = left < 10 ? left : 2;
  Var sum = like(x, c[left]);
  if ((left - single_terms) % 2 == 1) sum = fma(sum, x, c[--left]);
  for (; left > single_terms; left -= 2) sum = fma(sum, x * x, fma(x, c[left - 1], c[left - 2]));
  while (left > 0) sum = fma(sum, x, c[--left]);
  return sum;
}

Pair exact_sum(const Real& large, const Real& small) {
  const Real sum = large + small;
  return {sum, (large - sum) + small};
}

Pair exact_product(const Real& a, const Real& b) {
  const Real rounded = a * b;
  if (has_ieee_arithmetic()) return {rounded, fma(a, b, -rounded)};
  const Pair x = halves(a), y = halves(b);
  return {rounded, fma(x.low, y.low, fma(x.low, y.high, fma(x.high, y.low, fma(x.high, y.high, -rounded))))};
}

Pair product(const Pair& a, const Pair& b) {
  const Pair leading = exact_product(a.high, b.high);
  return {leading.high, fma(a.low, b.high, fma(a.high, b.low, leading.low))};
}

Real residual(const Real& c, const Real& a, const Real& b) {
  if (has_ieee_arithmetic()) return fma(-a, b, c);
  const Pair subtrahend = exact_product(a, b);
  return (c - subtrahend.high) - subtrahend.low;
}

Pair log_of_two(const Real& x) {
  return {like(x, by_type(x, 0x1.62e4p-1, 0x1.62e42fefa4p-1)),
          like(x, by_type(x, 0x1.7f7d1cp-20, -0x1.8432a1b0e2634p-43))};
}

}  // namespace kiln::math
