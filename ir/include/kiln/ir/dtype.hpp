// Element types, and the C++ types that name them.
//
//   dtype_of<f16>       // DType::f16
//   float(bf16(0.1f))   // 0.10009765625
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace kiln {

enum class DType : std::uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, e4m3, e5m2 };

inline constexpr std::array all_dtypes{DType::boolean, DType::i8,  DType::i16, DType::i32,  DType::i64,
                                       DType::u8,      DType::u16, DType::u32, DType::u64,  DType::f16,
                                       DType::bf16,    DType::f32, DType::f64, DType::e4m3, DType::e5m2};

/// Bytes in memory. A boolean takes one, and any byte but 0 reads as true.
constexpr int size_of(DType dtype) {
  constexpr std::array<std::uint8_t, all_dtypes.size()> sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1};
  return sizes[static_cast<int>(dtype)];
}
constexpr int bits_of(DType dtype) { return dtype == DType::boolean ? 1 : 8 * size_of(dtype); }

constexpr bool is_signed(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
constexpr bool is_float(DType dtype) { return dtype >= DType::f16; }
/// The fp8 types are for storage: they load, store and cast, but have no arithmetic.
constexpr bool is_fp8(DType dtype) { return dtype >= DType::e4m3; }

constexpr DType unsigned_of_size(int bytes) {
  return bytes == 1 ? DType::u8 : bytes == 2 ? DType::u16 : bytes == 4 ? DType::u32 : DType::u64;
}
constexpr DType signed_of_size(int bytes) {
  return bytes == 1 ? DType::i8 : bytes == 2 ? DType::i16 : bytes == 4 ? DType::i32 : DType::i64;
}

std::string_view to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

/// How a float type lays out its bits. The patterns are magnitudes: they leave out the sign.
struct FloatFormat {
  int mantissa_bits;
  int exponent_bias;
  std::uint64_t largest;   // the largest finite value; every greater magnitude is infinite or NaN
  std::uint64_t infinity;  // 0 if the format has none
  std::uint64_t nan;
};
const FloatFormat& float_format(DType dtype);

/// The bits of the nearest value of a float type, as a kernel's cast would give them.
std::uint64_t encode_float(double value, DType dtype);
double decode_float(std::uint64_t bits, DType dtype);

/// A float type that C++ lacks, for host data.
template <DType Format, class Bits>
struct SmallFloat {
  static constexpr DType dtype = Format;
  Bits bits = 0;

  SmallFloat() = default;
  explicit SmallFloat(double value) : bits(static_cast<Bits>(encode_float(value, Format))) {}
  operator float() const { return static_cast<float>(decode_float(bits, Format)); }
};

using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using f16 = SmallFloat<DType::f16, u16>;
using bf16 = SmallFloat<DType::bf16, u16>;
using f32 = float;
using f64 = double;
using e4m3 = SmallFloat<DType::e4m3, u8>;
using e5m2 = SmallFloat<DType::e5m2, u8>;

/// A C++ type that stands for a DType.
template <class T>
concept HostScalar = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::is_same_v<T, f16> || std::is_same_v<T, bf16> ||
                     std::is_same_v<T, e4m3> || std::is_same_v<T, e5m2>;

template <HostScalar T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? signed_of_size(sizeof(T)) : unsigned_of_size(sizeof(T));
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::f32 : DType::f64;
  } else {
    return T::dtype;
  }
}();

}  // namespace kiln
