// One number of any type: a literal in a kernel, or a scalar argument of a launch.
//
//   Scalar(300).as_literal(DType::f32)   // 300.0f
//   Scalar(300).as_literal(DType::u8)    // nothing: it does not fit
#pragma once

#include <bit>
#include <string>

#include "kiln/ir/dtype.hpp"

namespace kiln {

struct Scalar {
  DType dtype = DType::i32;
  u64 bits = 0;  // zero-extended, whatever the type

  Scalar() = default;
  /// Keeps the bits that the type has.
  constexpr Scalar(DType dtype, u64 bits) : dtype(dtype), bits(bits & (~u64{0} >> (64 - bits_of(dtype)))) {}
  template <HostScalar T>
  constexpr Scalar(T value) : Scalar(dtype_of<T>, bits_of_host(value)) {}

  /// The value of an integer or a boolean; a u64 above the largest i64 comes out negative.
  constexpr i64 integer() const {
    const int unused = is_signed(dtype) ? 64 - bits_of(dtype) : 0;
    return static_cast<i64>(bits << unused) >> unused;
  }
  /// The nearest double, for any type.
  double real() const;

  /// This number in another type, if it fits there. Floats may round but not overflow, and never become integers.
  std::optional<Scalar> as_literal(DType to) const;

  friend bool operator==(const Scalar&, const Scalar&) = default;

 private:
  template <class T>
  static constexpr u64 bits_of_host(T value) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<u64>(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<std::conditional_t<sizeof(T) == 4, u32, u64>>(value);
    } else {
      return value.bits;
    }
  }
};

/// The shortest text that reads back as the same number.
std::string to_string(Scalar scalar);

/// The least and the greatest value of a type; infinite where the type has infinities.
Scalar lowest(DType dtype);
Scalar highest(DType dtype);

}  // namespace kiln
