// Values on the device. They exist only while a kernel is being recorded, and hold a handle into its IR.
//
//   Val i = global_id();   // immutable
//   Var<f32> sum = 0;      // behaves like an int: a copy is a new variable
//   sum += x[i];
#pragma once

#include <array>
#include <concepts>
#include <utility>
#include <vector>

#include "kiln/ir/builder.hpp"

namespace kiln {

/// In place of an element type: one that is chosen while recording.
struct Dyn {};

/// A recorded instruction's result, of any type. The typed classes are thin coats over it.
struct Handle {
  ir::Value id = ir::Value::none;
  u32 recording = 0;
  ir::Type type;
};

template <class V>
concept DeviceValue = requires(const V& value) {
  typename V::ElementType;
  value.handle(Site{});
};
template <class V>
concept HostValue = HostScalar<V> || std::is_same_v<V, Scalar>;

/// A device value or a literal, with the place where it was written. Parameters of this type are how operators learn
/// the user's line.
class Operand {
 public:
  template <DeviceValue V>
  Operand(const V& value, Site site = Site::here()) : site(site), handle_(value.handle(site)) {}
  template <HostValue T>
  Operand(const T& literal, Site site = Site::here()) : site(site), literal_(literal) {}
  Operand(Handle handle, Site site = Site::here()) : site(site), handle_(handle) {}
  Operand(const Operand& other, Site site) : site(site), handle_(other.handle_), literal_(other.literal_) {}

  bool is_literal() const { return handle_.id == ir::Value::none; }
  Scalar literal() const { return literal_; }
  Handle handle() const { return handle_; }
  ir::Type type() const { return is_literal() ? ir::Type(literal_.dtype) : handle_.type; }

  Site site;

 private:
  Handle handle_;
  Scalar literal_;
};

template <class V>
concept AnyValue = DeviceValue<V> || HostValue<V> || std::is_same_v<V, Operand>;

namespace detail {

/// The operand as a value of `type`: a literal must fit it, and a scalar is broadcast. A device value is never cast.
Handle coerce(const Operand& operand, ir::Type type);
Handle make_slot(Handle initial, Site site);
Handle read_slot(Handle slot, Site site);
void write_slot(Handle slot, const Operand& value);

template <class T>
Handle coerce_to(const Operand& operand) {
  if constexpr (std::is_same_v<T, Dyn>) {
    return coerce(operand, operand.type());
  } else {
    return coerce(operand, operand.type().with(dtype_of<T>));
  }
}

template <class>
inline constexpr bool never = false;

/// The element type of the first device value among `Vs`, or `Fallback`.
template <class Fallback, class... Vs>
struct FirstElement : std::type_identity<Fallback> {};
template <class Fallback, class V, class... Vs>
struct FirstElement<Fallback, V, Vs...> : FirstElement<Fallback, Vs...> {};
template <class Fallback, DeviceValue V, class... Vs>
struct FirstElement<Fallback, V, Vs...> : std::type_identity<typename V::ElementType> {};

}  // namespace detail

/// What `Val` and `Var` share.
template <class T>
class Typed {
 public:
  using ElementType = T;

  DType dtype() const { return handle_.type.dtype; }
  int lanes() const { return handle_.type.lanes; }

  template <class Never = T>
  explicit operator bool() const {
    static_assert(detail::never<Never>,
                  "a device value is not known while recording: for `if (v)` write `when(v, [&] { ... })`, for `?:` "
                  "write `select`, and for `while (v)` write `while_loop`");
    return false;
  }

 protected:
  explicit Typed(Handle handle) : handle_(handle) {}

  template <class V>
  static Handle adopt(const V& value, Site site) {
    using From = typename detail::FirstElement<T, V>::type;
    static_assert(std::is_same_v<From, T> || std::is_same_v<From, Dyn> || std::is_same_v<T, Dyn>,
                  "device values never convert by themselves: write `cast<T>(v)`");
    return detail::coerce_to<T>(Operand(value, site));
  }

  Handle handle_;
};

/// An immutable scalar or vector. As a kernel's parameter, a scalar that is given at each launch.
template <class T = Dyn>
class Val : public Typed<T> {
 public:
  template <AnyValue V>
  Val(const V& value, Site site = Site::here()) : Typed<T>(this->adopt(value, site)) {}
  explicit Val(Handle handle) : Typed<T>(handle) {}
  Val(const Val&) = default;
  Val& operator=(const Val&) = delete;  // a Val is immutable: declare a Var

  Handle handle(Site = {}) const { return this->handle_; }
};

/// A variable. It keeps the type and the lanes of its first value.
template <class T = Dyn>
class Var : public Typed<T> {
 public:
  template <AnyValue V>
  Var(const V& initial, Site site = Site::here()) : Typed<T>(detail::make_slot(this->adopt(initial, site), site)) {}
  Var(const Var& other, Site site = Site::here()) : Var(Operand(other, site), site) {}
  /// Zero.
  Var(Site site = Site::here())
    requires HostScalar<T>
      : Var(Scalar(dtype_of<T>, 0), site) {}

  Var& operator=(const Operand& value) {
    detail::write_slot(this->handle_, value);
    return *this;
  }
  // A plain copy assignment would tie with the one above for whatever converts to a Var. These two take only a Var.
  template <std::same_as<Var> Same>
  Var& operator=(const Same& other) {
    return *this = Operand(other, Site{});
  }
  Var& operator=(const volatile Var&) = delete;

  /// Reads the variable.
  Handle handle(Site site = Site::here()) const { return detail::read_slot(this->handle_, site); }
  Handle slot() const { return this->handle_; }
};

template <DeviceValue V>
Val(const V&) -> Val<typename V::ElementType>;
template <HostScalar T>
Val(const T&) -> Val<T>;
template <DeviceValue V>
Var(const V&) -> Var<typename V::ElementType>;
template <HostScalar T>
Var(const T&) -> Var<T>;

/// The result of an op on these operands.
template <class... Vs>
using ValOf = Val<typename detail::FirstElement<Dyn, Vs...>::type>;

/// Values and literals, with at least one device value among them.
template <class... Vs>
concept Operands = (AnyValue<Vs> && ...) && (DeviceValue<Vs> || ...);

/// A literal as a device value of a type chosen while recording.
inline Val<Dyn> constant(Scalar literal, DType dtype, int lanes = 1, Site site = Site::here()) {
  return Val<Dyn>(detail::coerce({literal, site}, {dtype, lanes}));
}

/// `{make(0), make(1), ...}`: the way to fill a container with immutable values.
template <class F>
auto generate(int count, F&& make) {
  std::vector<decltype(make(0))> values;
  values.reserve(count);
  for (int i = 0; i < count; ++i) values.push_back(make(i));
  return values;
}

template <int Count, class F>
auto generate(F&& make) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return std::array<decltype(make(0)), Count>{make(I)...};
  }(std::make_integer_sequence<int, Count>{});
}

}  // namespace kiln
