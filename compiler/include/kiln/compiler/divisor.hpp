// Division by a number that is fixed for a launch, as a multiplication and two shifts. It equals `/` and `%` on every
// input. The host passes a plain integer.
//
//   void unravel(Divisor<i64> columns, Out<i64> rows) { rows[global_id()] = global_id() / columns; }
#pragma once

#include "kiln/compiler/operators.hpp"

namespace kiln {

/// What a `Divisor` takes from the host: four scalars of the divisor's size.
struct DivisorMagic {
  explicit DivisorMagic(Scalar divisor);

  Scalar value, multiplier, first_shift, second_shift;
};

namespace detail {
Handle divide(const Operand& dividend, Handle value, Handle multiplier, Handle first_shift, Handle second_shift);
}

/// For a 32-bit or 64-bit integer type.
template <class T = Dyn>
class Divisor {
 public:
  /// From the scalars of a `DivisorMagic`.
  Divisor(Val<T> value, Val<Dyn> multiplier, Val<Dyn> first_shift, Val<Dyn> second_shift)
      : value_(value), multiplier_(multiplier), first_shift_(first_shift), second_shift_(second_shift) {}

  Val<T> value() const { return value_; }

  friend Val<T> operator/(const Operand& dividend, const Divisor& by) {
    return Val<T>(detail::divide(dividend, by.value_.handle(), by.multiplier_.handle(), by.first_shift_.handle(),
                                 by.second_shift_.handle()));
  }
  friend Val<T> operator%(const Operand& dividend, const Divisor& by) {
    return Val<T>(dividend, dividend.site) - Operand(dividend / by * Operand(by.value_, dividend.site), dividend.site);
  }

 private:
  Val<T> value_;
  Val<Dyn> multiplier_, first_shift_, second_shift_;
};

}  // namespace kiln
