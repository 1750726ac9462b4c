#include "kiln/ir/scalar.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kiln/ir/evaluate.hpp"

namespace kiln {

double Scalar::real() const {
  if (is_float(dtype)) return decode_float(bits, dtype);
  return is_signed(dtype) ? static_cast<double>(integer()) : static_cast<double>(bits);
}

std::optional<Scalar> Scalar::as_literal(DType to) const {
  if (to == dtype) return *this;
  if (to == DType::boolean || dtype == DType::boolean) return std::nullopt;
  const Scalar converted = ir::convert(*this, to);
  if (is_float(to)) {
    const double largest = decode_float(float_format(to).largest, to);
    const bool overflows =
        is_fp8(to) ? std::abs(real()) > largest : std::isinf(converted.real()) && !std::isinf(real());
    return overflows ? std::nullopt : std::optional(converted);
  }
  const bool fits = is_integer(dtype) && converted.integer() == integer() && (converted.real() < 0) == (real() < 0);
  return fits ? std::optional(converted) : std::nullopt;
}

std::string to_string(Scalar scalar) {
  if (scalar.dtype == DType::boolean) return scalar.bits != 0 ? "true" : "false";
  if (is_signed(scalar.dtype)) return std::to_string(scalar.integer());
  if (is_unsigned(scalar.dtype)) return std::to_string(scalar.bits);
  if (scalar.dtype == DType::f64) return fmt::format("{}", scalar.real());
  return fmt::format("{}", static_cast<float>(scalar.real()));
}

Scalar highest(DType dtype) {
  if (!is_float(dtype)) return {dtype, is_signed(dtype) ? ~u64{0} >> (65 - bits_of(dtype)) : ~u64{0}};
  const FloatFormat& format = float_format(dtype);
  return {dtype, format.infinity != 0 ? format.infinity : format.largest};
}

Scalar lowest(DType dtype) {
  const u64 sign = u64{1} << (bits_of(dtype) - 1);
  if (is_float(dtype)) return {dtype, sign | highest(dtype).bits};
  return {dtype, is_signed(dtype) ? sign : 0};
}

}  // namespace kiln
