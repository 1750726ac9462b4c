#include "values.hpp"

#include <cmath>
#include <cstring>
#include <sstream>

#include "kiln/ir/evaluate.hpp"

namespace kiln::test {

using ir::Op;

Scalar number(double value, DType dtype) {
  return is_float(dtype) ? ir::convert(value, dtype) : Scalar(dtype, static_cast<i64>(value));
}

std::vector<Scalar> edge_values(DType dtype) {
  if (dtype == DType::boolean) return {false, true};
  std::vector<Scalar> values;
  const int bits = bits_of(dtype);
  const u64 top = u64{1} << (bits - 1);
  if (is_integer(dtype)) {
    for (const int small : {0, 1, 2, 3, 7, 100, -1, -2, -7, bits - 1, bits, bits + 1})
      values.emplace_back(dtype, small);
    const u64 half = u64{1} << bits / 2;
    for (const u64 large :
         {top - 1, top, top + 1, top / 2, half - 1, half, u64{0xa5c3'96e1'7b2d'48f0} >> (64 - bits)}) {
      values.emplace_back(dtype, large);
    }
    return values;
  }
  const FloatFormat& format = float_format(dtype);
  const u64 least_normal = u64{1} << format.mantissa_bits, one = number(1, dtype).bits;
  for (const u64 magnitude : {u64{0}, u64{1}, least_normal, one, format.largest, highest(dtype).bits}) {
    values.insert(values.end(), {{dtype, magnitude}, {dtype, top | magnitude}});
  }
  for (const u64 pattern : {least_normal - 1, one + 1, one - 1, format.nan}) values.emplace_back(dtype, pattern);
  const double whole = std::ldexp(1, format.mantissa_bits);  // from here on, every value is an integer
  for (const double real : {0.5, -0.5, 1.5, 2.5, -2.5, 3.0, 0.1, -77.7, whole - 0.5, whole + 1, 0.5 / whole}) {
    values.push_back(number(real, dtype));
  }
  return values;
}

std::vector<Scalar> all_values(DType dtype) {
  std::vector<Scalar> values;
  for (u64 bits = 0; bits >> bits_of(dtype) == 0; ++bits) values.emplace_back(dtype, bits);
  return values;
}

bool same(Scalar a, Scalar b) { return a == b || (a.dtype == b.dtype && std::isnan(a.real()) && std::isnan(b.real())); }

std::string describe(Scalar value) {
  std::ostringstream text;
  text << to_string(value.dtype) << ' ' << to_string(value) << " (0x" << std::hex << value.bits << ')';
  return text.str();
}

bool has_type(const Target& target, DType dtype) {
  if (size_of(dtype) == 1) return target.has(Feature::storage_8bit);
  if (size_of(dtype) == 2) return target.has(Feature::storage_16bit);
  return dtype != DType::f64 || target.has(Feature::f64);
}

Tensor upload_scalars(const Client& client, std::span<const Scalar> values) {
  const DType dtype = values.front().dtype;
  const int size = size_of(dtype);
  std::vector<std::byte> bytes(values.size() * size);
  std::byte* to = bytes.data();
  for (const Scalar& value : values) std::memcpy(std::exchange(to, to + size), &value.bits, size);
  return client.upload_bytes(bytes.data(), dtype, {values.size()});
}

std::vector<Scalar> read_scalars(const Tensor& tensor) {
  const int size = size_of(tensor.dtype());
  std::vector<std::byte> bytes(tensor.size() * size);
  tensor.read_bytes(bytes.data());
  std::vector<Scalar> values(tensor.size(), Scalar(tensor.dtype(), 0));
  const std::byte* from = bytes.data();
  for (Scalar& value : values) std::memcpy(&value.bits, std::exchange(from, from + size), size);
  return values;
}

Val<Dyn> apply_op(Op op, std::span<const Val<Dyn>> operands) {
  if (arity(op) == 1) return detail::apply(op, Site::here(), operands[0]);
  if (arity(op) == 2) return detail::apply(op, Site::here(), operands[0], operands[1]);
  return detail::apply(op, Site::here(), operands[0], operands[1], operands[2]);
}

std::vector<Op> exact_ops(DType dtype) {
  using enum Op;
  if (is_fp8(dtype)) return {};
  if (dtype == DType::boolean) return {bit_and, bit_or, bit_xor, bit_not, eq, ne};
  std::vector ops{add, sub, mul, div, neg, abs, min, max, eq, ne, lt, le};
  if (is_float(dtype)) {
    ops.insert(ops.end(), {min_num, max_num, fma, sqrt, floor, ceil, trunc, round});
  } else {
    ops.insert(ops.end(), {rem, add_sat, sub_sat, mul_hi, bit_and, bit_or, bit_xor, bit_not, shl, shr, popcount, clz,
                           ctz, reverse_bits, within});
  }
  return ops;
}

void drop_optional_features(Target& target) {
  target.features = {Feature::f64, Feature::storage_8bit, Feature::storage_16bit, Feature::atomics_64bit,
                     Feature::ieee_arithmetic};
  target.matrix_shapes.clear();
}

}  // namespace kiln::test
