// The host's own account of element types, for references that owe nothing to Kiln's kernels or its evaluator.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "kiln/ir/dtype.hpp"

namespace kiln::bench {

class Numbers {
 public:
  explicit Numbers(DType dtype);

  DType dtype() const { return dtype_; }
  const FloatFormat& format() const { return format_; }
  /// The largest relative error of `nearest`; 0 for integers.
  double roundoff() const { return is_float(dtype_) ? std::ldexp(0.5, -format_.mantissa_bits) : 0; }

  u64 load(const std::byte* array, i64 index) const {
    switch (size_) {
      case 1: return load_as<u8>(array, index);
      case 2: return load_as<u16>(array, index);
      case 4: return load_as<u32>(array, index);
      default: return load_as<u64>(array, index);
    }
  }
  void store(std::byte* array, i64 index, u64 bits) const {
    switch (size_) {
      case 1: return store_as<u8>(array, index, bits);
      case 2: return store_as<u16>(array, index, bits);
      case 4: return store_as<u32>(array, index, bits);
      default: return store_as<u64>(array, index, bits);
    }
  }

  /// The low bits that the type has.
  u64 wrap(u64 bits) const { return bits << unused_bits_ >> unused_bits_; }
  /// An integer, with its sign extended if it has one.
  i64 integer(u64 bits) const {
    return is_signed(dtype_) ? static_cast<i64>(bits << unused_bits_) >> unused_bits_ : static_cast<i64>(bits);
  }
  double value(u64 bits) const {
    if (size_ <= 2) return values_[bits];
    if (dtype_ == DType::f32) return std::bit_cast<float>(static_cast<u32>(bits));
    if (dtype_ == DType::f64) return std::bit_cast<double>(bits);
    return dtype_ == DType::u64 ? static_cast<double>(bits) : static_cast<double>(integer(bits));
  }
  /// The bits of a number that the type holds exactly.
  u64 bits_of_exact(double number) const {
    if (dtype_ == DType::f32) return std::bit_cast<u32>(static_cast<float>(number));
    return is_float(dtype_) ? encode_float(number, dtype_) : wrap(static_cast<i64>(number));
  }

  /// The float that a finite number is cast to. Adding a large power of two makes the hardware drop the spare bits.
  double nearest(double number) const {
    if (dtype_ == DType::f64) return number;
    const double magnitude = std::abs(number);
    const u64 exponent = std::max<u64>(std::bit_cast<u64>(magnitude) >> 52, 1024 - format_.exponent_bias);
    const auto shifter = std::bit_cast<double>((exponent + 52 - format_.mantissa_bits) << 52);
    const double rounded = magnitude + shifter - shifter;
    return std::copysign(rounded > largest_ ? overflow_ : rounded, number);
  }

 private:
  template <class T>
  static u64 load_as(const std::byte* array, i64 index) {
    T bits;
    std::memcpy(&bits, array + index * sizeof(T), sizeof(T));
    return bits;
  }
  template <class T>
  static void store_as(std::byte* array, i64 index, u64 bits) {
    const auto narrow = static_cast<T>(bits);
    std::memcpy(array + index * sizeof(T), &narrow, sizeof(T));
  }

  DType dtype_;
  int size_;
  int unused_bits_;
  FloatFormat format_{};
  double largest_ = 0;
  double overflow_ = 0;
  std::vector<float> values_;  // of every bit pattern, if the type has at most 16 bits
};

/// Whether `result`, of type `to`, is what the language's cast makes of `source`, a finite number of type `from`.
inline bool is_cast_of(const Numbers& from, u64 source, const Numbers& to, u64 result) {
  if (from.dtype() == to.dtype()) return result == source;
  if (to.dtype() == DType::boolean) return result == (from.value(source) != 0 ? 1 : 0);
  if (is_float(to.dtype())) {
    double number = from.value(source);
    if (!is_float(from.dtype()) && to.dtype() != DType::f64 && std::abs(number) >= 0x1p53) {
      // Rounding to odd first keeps the two roundings from adding up.
      constexpr u64 low = 0x7ff;
      number = from.value((source & ~low) | ((source & low) != 0 ? low + 1 : 0));
    }
    return std::bit_cast<u64>(to.value(result)) == std::bit_cast<u64>(to.nearest(number));
  }
  if (!is_float(from.dtype())) return result == to.wrap(from.integer(source));
  const u64 highest = to.wrap(~u64{0}) >> (is_signed(to.dtype()) ? 1 : 0);
  return to.value(result) == std::clamp(std::trunc(from.value(source)), to.value(to.wrap(~highest)), to.value(highest));
}

}  // namespace kiln::bench
