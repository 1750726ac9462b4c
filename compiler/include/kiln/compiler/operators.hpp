// Operators, casts and selection. Operands have one element type: a literal takes the other's, and a scalar is
// broadcast to the other's lanes.
//
//   Val clipped = select((x >= 0) & (x < limit), x, 0);
//   Val half = cast<f16>(clipped);
#pragma once

#include <initializer_list>

#include "kiln/compiler/value.hpp"

namespace kiln {

/// A literal on the left of an operator.
struct Literal : Operand {
  template <HostValue T>
  Literal(const T& literal, Site site = Site::here()) : Operand(literal, site) {}
};

namespace detail {

Handle lanewise(ir::Op op, std::initializer_list<Operand> operands, Site site);
Handle logical_not(const Operand& operand);
Handle cast(const Operand& operand, DType to);
Handle bitcast(const Operand& operand, DType to);

template <class... Vs>
ValOf<Vs...> apply(ir::Op op, Site site, const Vs&... operands) {
  return ValOf<Vs...>(lanewise(op, {Operand(operands, site)...}, site));
}

template <class A, class B>
Val<bool> compare(ir::Op op, Site site, const A& a, const B& b) {
  return Val<bool>(lanewise(op, {Operand(a, site), Operand(b, site)}, site));
}

/// A variable, or an element that has just been indexed.
template <class V>
concept Assignable = DeviceValue<std::remove_cvref_t<V>> && std::is_assignable_v<V, const Operand&>;

}  // namespace detail

// clang-format off
template <DeviceValue V> ValOf<V> operator+(const V& a, const Operand& b) { return detail::apply(ir::Op::add, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator-(const V& a, const Operand& b) { return detail::apply(ir::Op::sub, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator*(const V& a, const Operand& b) { return detail::apply(ir::Op::mul, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator/(const V& a, const Operand& b) { return detail::apply(ir::Op::div, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator%(const V& a, const Operand& b) { return detail::apply(ir::Op::rem, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator&(const V& a, const Operand& b) { return detail::apply(ir::Op::bit_and, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator|(const V& a, const Operand& b) { return detail::apply(ir::Op::bit_or, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator^(const V& a, const Operand& b) { return detail::apply(ir::Op::bit_xor, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator<<(const V& a, const Operand& b) { return detail::apply(ir::Op::shl, b.site, a, b); }
template <DeviceValue V> ValOf<V> operator>>(const V& a, const Operand& b) { return detail::apply(ir::Op::shr, b.site, a, b); }

template <DeviceValue V> ValOf<V> operator+(const Literal& a, const V& b) { return detail::apply(ir::Op::add, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator-(const Literal& a, const V& b) { return detail::apply(ir::Op::sub, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator*(const Literal& a, const V& b) { return detail::apply(ir::Op::mul, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator/(const Literal& a, const V& b) { return detail::apply(ir::Op::div, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator%(const Literal& a, const V& b) { return detail::apply(ir::Op::rem, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator&(const Literal& a, const V& b) { return detail::apply(ir::Op::bit_and, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator|(const Literal& a, const V& b) { return detail::apply(ir::Op::bit_or, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator^(const Literal& a, const V& b) { return detail::apply(ir::Op::bit_xor, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator<<(const Literal& a, const V& b) { return detail::apply(ir::Op::shl, a.site, a, b); }
template <DeviceValue V> ValOf<V> operator>>(const Literal& a, const V& b) { return detail::apply(ir::Op::shr, a.site, a, b); }

template <detail::Assignable V> void operator+=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a + b, b.site); }
template <detail::Assignable V> void operator-=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a - b, b.site); }
template <detail::Assignable V> void operator*=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a * b, b.site); }
template <detail::Assignable V> void operator/=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a / b, b.site); }
template <detail::Assignable V> void operator%=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a % b, b.site); }
template <detail::Assignable V> void operator&=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a & b, b.site); }
template <detail::Assignable V> void operator|=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a | b, b.site); }
template <detail::Assignable V> void operator^=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a ^ b, b.site); }
template <detail::Assignable V> void operator<<=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a << b, b.site); }
template <detail::Assignable V> void operator>>=(V&& a, const Operand& b) { std::forward<V>(a) = Operand(a >> b, b.site); }
template <detail::Assignable V> void operator++(V&& a) { std::forward<V>(a) += Operand(1, Site{}); }
template <detail::Assignable V> void operator--(V&& a) { std::forward<V>(a) -= Operand(1, Site{}); }
template <detail::Assignable V> ValOf<std::remove_cvref_t<V>> operator++(V&& a, int) { const ValOf<std::remove_cvref_t<V>> old(a, Site{}); ++std::forward<V>(a); return old; }
template <detail::Assignable V> ValOf<std::remove_cvref_t<V>> operator--(V&& a, int) { const ValOf<std::remove_cvref_t<V>> old(a, Site{}); --std::forward<V>(a); return old; }

template <DeviceValue V> Val<bool> operator==(const V& a, const Operand& b) { return detail::compare(ir::Op::eq, b.site, a, b); }
template <DeviceValue V> Val<bool> operator!=(const V& a, const Operand& b) { return detail::compare(ir::Op::ne, b.site, a, b); }
template <DeviceValue V> Val<bool> operator<(const V& a, const Operand& b) { return detail::compare(ir::Op::lt, b.site, a, b); }
template <DeviceValue V> Val<bool> operator<=(const V& a, const Operand& b) { return detail::compare(ir::Op::le, b.site, a, b); }
template <DeviceValue V> Val<bool> operator>(const V& a, const Operand& b) { return detail::compare(ir::Op::lt, b.site, b, a); }
template <DeviceValue V> Val<bool> operator>=(const V& a, const Operand& b) { return detail::compare(ir::Op::le, b.site, b, a); }

template <DeviceValue V> Val<bool> operator==(const Literal& a, const V& b) { return detail::compare(ir::Op::eq, a.site, a, b); }
template <DeviceValue V> Val<bool> operator!=(const Literal& a, const V& b) { return detail::compare(ir::Op::ne, a.site, a, b); }
template <DeviceValue V> Val<bool> operator<(const Literal& a, const V& b) { return detail::compare(ir::Op::lt, a.site, a, b); }
template <DeviceValue V> Val<bool> operator<=(const Literal& a, const V& b) { return detail::compare(ir::Op::le, a.site, a, b); }
template <DeviceValue V> Val<bool> operator>(const Literal& a, const V& b) { return detail::compare(ir::Op::lt, a.site, b, a); }
template <DeviceValue V> Val<bool> operator>=(const Literal& a, const V& b) { return detail::compare(ir::Op::le, a.site, b, a); }

// A unary operator has no way to learn its line, so it takes that of the instruction before it.
template <DeviceValue V> ValOf<V> operator-(const V& a) { return detail::apply(ir::Op::neg, Site{}, a); }
template <DeviceValue V> ValOf<V> operator~(const V& a) { return detail::apply(ir::Op::bit_not, Site{}, a); }
template <DeviceValue V> Val<bool> operator!(const V& a) { return Val<bool>(detail::logical_not({a, Site{}})); }
// clang-format on

template <class A, class B>
  requires Operands<A, B>
Val<bool> operator&&(const A& a, const B&) {
  static_assert(detail::never<A>, "`&&` cannot skip device code: write `a & b`, or `and_then(a, [&] { return b; })`");
  return a;
}

template <class A, class B>
  requires Operands<A, B>
Val<bool> operator||(const A& a, const B&) {
  static_assert(detail::never<A>, "`||` cannot skip device code: write `a | b`, or `or_else(a, [&] { return b; })`");
  return a;
}

/// Evaluates both arms, and picks lane by lane. Two literals keep the first one's type.
template <AnyValue A, AnyValue B>
ValOf<A, B> select(const Operand& condition, const A& a, const B& b) {
  const Site site = condition.site;
  return ValOf<A, B>(detail::lanewise(ir::Op::select, {condition, Operand(a, site), Operand(b, site)}, site));
}

/// `0 <= index < size`, in one comparison. The size must not be negative.
template <class A, class B>
  requires Operands<A, B>
Val<bool> within(const A& index, const B& size, Site site = Site::here()) {
  return detail::compare(ir::Op::within, site, index, size);
}

template <HostScalar T>
Val<T> cast(const Operand& value) {
  return Val<T>(detail::cast(value, dtype_of<T>));
}
inline Val<Dyn> cast(const Operand& value, DType to) { return Val<Dyn>(detail::cast(value, to)); }

/// The same bytes as another type. The lanes grow or shrink to fit: a u32 is four u8 lanes.
template <HostScalar T>
Val<T> bitcast(const Operand& value) {
  return Val<T>(detail::bitcast(value, dtype_of<T>));
}
inline Val<Dyn> bitcast(const Operand& value, DType to) { return Val<Dyn>(detail::bitcast(value, to)); }

}  // namespace kiln
