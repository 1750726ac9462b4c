// Vectors: values with several lanes. Any width up to 256 works on any target.
//
//   Val rgb = concat(r, g, b);
//   Val bgr = swizzle(rgb, {2, 1, 0});
//   Val luma = dot(rgb, concat(0.299f, 0.587f, 0.114f));
#pragma once

#include <span>

#include "kiln/compiler/operators.hpp"

namespace kiln {
namespace detail {

Handle concat(std::span<const Operand> parts);
Handle swizzle(const Operand& vector, const std::vector<int>& lanes);
Handle lane_range(const Operand& vector, int first, int count);
Handle get_lane(const Operand& vector, const Operand& index);
Handle set_lane(const Operand& vector, const Operand& index, const Operand& value);
/// Folds the upper half of the lanes onto the lower until one is left.
Handle reduce_lanes(ir::Op op, const Operand& vector);

}  // namespace detail

/// A scalar, in every lane.
template <AnyValue V>
ValOf<V> broadcast(const V& scalar, int lanes, Site site = Site::here()) {
  const Operand operand(scalar, site);
  return ValOf<V>(detail::coerce(operand, {operand.type().dtype, lanes}));
}

/// The lanes of each scalar or vector in turn.
template <AnyValue... Vs>
ValOf<Vs...> concat(const Vs&... parts) {
  const std::array operands{Operand(parts, Site{})...};
  return ValOf<Vs...>(detail::concat(operands));
}

template <AnyValue V>
ValOf<V> concat(const std::vector<V>& parts, Site site = Site::here()) {
  return ValOf<V>(
      detail::concat(generate(static_cast<int>(parts.size()), [&](int i) { return Operand(parts[i], site); })));
}

/// 0, 1, 2, ...
Val<Dyn> iota(int lanes, DType dtype = DType::i64, Site site = Site::here());

/// The listed lanes, in that order. To mix two vectors, swizzle their `concat`.
template <DeviceValue V>
ValOf<V> swizzle(const V& vector, const std::vector<int>& lanes, Site site = Site::here()) {
  return ValOf<V>(detail::swizzle({vector, site}, lanes));
}

template <DeviceValue V>
ValOf<V> lane_range(const V& vector, int first, int count, Site site = Site::here()) {
  return ValOf<V>(detail::lane_range({vector, site}, first, count));
}

/// One lane. An index known only on the device is checked as an array's is.
template <DeviceValue V>
ValOf<V> lane(const V& vector, const Operand& index) {
  return ValOf<V>(detail::get_lane({vector, index.site}, index));
}

/// The vector, with one lane replaced.
template <DeviceValue V>
ValOf<V> with_lane(const V& vector, const Operand& index, const Operand& value) {
  return ValOf<V>(detail::set_lane({vector, index.site}, index, value));
}

// clang-format off
template <DeviceValue V> ValOf<V> lane_sum(const V& v, Site site = Site::here()) { return ValOf<V>(detail::reduce_lanes(ir::Op::add, {v, site})); }
template <DeviceValue V> ValOf<V> lane_product(const V& v, Site site = Site::here()) { return ValOf<V>(detail::reduce_lanes(ir::Op::mul, {v, site})); }
template <DeviceValue V> ValOf<V> lane_min(const V& v, Site site = Site::here()) { return ValOf<V>(detail::reduce_lanes(ir::Op::min, {v, site})); }
template <DeviceValue V> ValOf<V> lane_max(const V& v, Site site = Site::here()) { return ValOf<V>(detail::reduce_lanes(ir::Op::max, {v, site})); }
template <DeviceValue V> ValOf<V> lane_all(const V& v, Site site = Site::here()) { return ValOf<V>(detail::reduce_lanes(ir::Op::bit_and, {v, site})); }
template <DeviceValue V> ValOf<V> lane_any(const V& v, Site site = Site::here()) { return ValOf<V>(detail::reduce_lanes(ir::Op::bit_or, {v, site})); }
// clang-format on

template <DeviceValue V>
ValOf<V> dot(const V& a, const Operand& b) {
  return lane_sum(a * b, b.site);
}

}  // namespace kiln
