#include "copy_reference.hpp"

#include <fmt/format.h>

namespace kiln::bench {

// Floats lie between 2^-7 and 2^9, where the narrow types both round and overflow. Wide integers have every magnitude.
inline u64 CopyReference::source_at(i64 offset) const {
  const u64 bits = random_bits(0, offset);
  const DType dtype = from_.dtype();
  if (!is_float(dtype)) {
    const int shift = size_of(dtype) < 4 ? 0 : (bits >> 8) % bits_of(dtype);
    return from_.wrap(from_.integer(from_.wrap(std::rotr(bits, 16))) >> shift);
  }
  const FloatFormat& format = from_.format();
  const u64 smallest = static_cast<u64>(format.exponent_bias - 7) << format.mantissa_bits;
  const u64 magnitude = smallest + (bits >> (60 - format.mantissa_bits));
  return (bits & 1) << (bits_of(dtype) - 1) | std::min(magnitude, format.largest);
}

Tensor CopyReference::upload_source(const Client& client) const {
  const i64 count = std::max(view_.footprint().last + 1, view_.offset());
  return upload_each(client, from_, count, [this](i64 offset) { return source_at(offset); }).with_layout(view_);
}

std::string CopyReference::find_fault(const std::byte* result) const {
  constexpr i64 chunk = 1 << 16;
  const Shape& shape = view_.shape();
  const Shape& strides = view_.strides();
  const int last_axis = view_.rank() - 1;
  const i64 size = view_.size();
  i64 first_wrong = size;
  i64 wrong = 0;

#pragma omp parallel for reduction(min : first_wrong) reduction(+ : wrong)
  for (i64 start = 0; start < size; start += chunk) {
    std::array<i64, max_rank> position{};
    i64 offset = view_.offset();
    for (i64 axis = last_axis, rest = start; axis >= 0; rest /= shape[axis--]) {
      position[axis] = rest % shape[axis];
      offset += position[axis] * strides[axis];
    }
    for (i64 i = start; i < std::min(start + chunk, size); ++i) {
      if (!is_cast_of(from_, source_at(offset), to_, to_.load(result, i))) {
        first_wrong = std::min(first_wrong, i);
        ++wrong;
      }
      for (int axis = last_axis; axis >= 0; --axis) {
        offset += strides[axis];
        if (++position[axis] < shape[axis]) break;
        offset -= shape[axis] * strides[axis];
        position[axis] = 0;
      }
    }
  }
  if (wrong == 0) return {};
  return fmt::format("{} of {} elements are wrong; element {} is {}, from {}", wrong, size, first_wrong,
                     to_.value(to_.load(result, first_wrong)), from_.value(source_at(view_.offset_of(first_wrong))));
}

}  // namespace kiln::bench
