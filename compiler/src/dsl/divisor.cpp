// Granlund and Montgomery's division by an invariant integer, in the form that is exact for every dividend.

#include "kiln/compiler/divisor.hpp"

#include <algorithm>
#include <bit>

#include "kiln/compiler/math.hpp"
#include "operands.hpp"

namespace kiln {

DivisorMagic::DivisorMagic(Scalar divisor) : value(divisor) {
  if (!is_integer(divisor.dtype) || size_of(divisor.dtype) < 4) {
    fail(ErrorKind::invalid_argument, "a Divisor is an integer of 32 or 64 bits, not {}", divisor.dtype);
  }
  const int bits = bits_of(divisor.dtype);
  const DType dtype = unsigned_of_size(size_of(divisor.dtype));
  const bool is_negative = is_signed(divisor.dtype) && divisor.integer() < 0;
  const u64 magnitude = Scalar(dtype, is_negative ? 0 - divisor.bits : divisor.bits).bits;

  // For 0, shifting every bit out gives the quotient 0 that the language defines.
  const int log = magnitude == 0 ? bits : static_cast<int>(std::bit_width(magnitude - 1));
  __extension__ using u128 = unsigned __int128;
  const u128 excess = (u128{1} << log) - magnitude;
  multiplier = {dtype, magnitude == 0 ? 0 : static_cast<u64>((excess << bits) / magnitude) + 1};
  first_shift = {dtype, static_cast<u64>(std::min(log, 1))};
  second_shift = {dtype, static_cast<u64>(std::max(log - 1, 0))};
}

Handle detail::divide(const Operand& dividend, Handle value, Handle multiplier, Handle first_shift,
                      Handle second_shift) {
  const At at(dividend.site);
  const DType dtype = value.type.dtype;
  const Val<Dyn> n(coerce(dividend, dividend.type().with(dtype)));
  const Val magnitude = kiln::cast(is_signed(dtype) ? abs(n) : n, multiplier.type.dtype);
  const Val high = mul_hi(magnitude, Operand(multiplier));
  const Val quotient = kiln::cast((high + ((magnitude - high) >> first_shift)) >> second_shift, dtype);
  return is_signed(dtype) ? select((n ^ value) < 0, -quotient, quotient).handle() : quotient.handle();
}

}  // namespace kiln
