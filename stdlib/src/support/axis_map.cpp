#include "axis_map.hpp"

#include <algorithm>

namespace kiln::stdlib {
namespace {

DType unsigned_like(DType dtype) { return unsigned_of_size(size_of(dtype)); }

std::array<Number, 4> declare_magic(Launch& launch, DType index, i64 divisor, Dividends dividends) {
  if (dividends == Dividends::small) {
    const Number value = launch.number(index, divisor);
    const Number reciprocal = launch.number(DType::u32, ceil_div(i64{1} << 31, divisor));
    return {value, reciprocal, reciprocal, reciprocal};
  }
  const DivisorMagic magic({unsigned_like(index), static_cast<u64>(divisor)});
  return {launch.number(magic.value), launch.number(magic.multiplier), launch.number(magic.first_shift),
          launch.number(magic.second_shift)};
}

}  // namespace

int depth_for(std::size_t axes, std::initializer_list<int> depths) {
  const auto* found = std::ranges::lower_bound(depths, static_cast<int>(axes));
  return found == depths.end() ? max_rank : *found;
}

Division::Division(Launch& launch, DType index, i64 divisor, Dividends dividends)
    : magic_(declare_magic(launch, index, divisor, dividends)), dividends_(launch.fixed(dividends)) {}

Val<> Division::quotient(const Val<>& dividend) const {
  const DType index = dividend.dtype();
  if (dividends_ == Dividends::small) return cast(mul_hi(cast<u32>(dividend) * 2, magic_[1]), index);
  return cast(cast(dividend, unsigned_like(index)) / Divisor<>(magic_[0], magic_[1], magic_[2], magic_[3]), index);
}

std::pair<Val<>, Val<>> Division::split(const Val<>& dividend) const {
  const Val whole = quotient(dividend);
  return {whole, dividend - whole * cast(magic_[0], dividend.dtype())};
}

AxisMap::AxisMap(Launch& launch, const Options& options, std::span<const int> axes,
                 const std::function<i64(int)>& extent, const std::function<i64(int, int)>& stride)
    : arrays_(launch.fixed(options.arrays)) {
  const int depth = launch.fixed(options.depth);
  divisions_.reserve(depth);
  jumps_.reserve(depth * arrays_);
  for (int i = 0; i < depth; ++i) {
    const bool is_padding = i >= std::ssize(axes);
    const i64 inner_extent = i == 0 || is_padding ? 1 : extent(axes[i - 1]);
    if (i > 0) divisions_.emplace_back(launch, options.index, inner_extent, options.dividends);
    for (int array = 0; array < arrays_; ++array) {
      const i64 inner_span = i == 0 || is_padding ? 0 : inner_extent * stride(array, axes[i - 1]);
      jumps_.push_back(launch.number(options.index, is_padding ? 0 : stride(array, axes[i]) - inner_span));
    }
  }
}

Offsets AxisMap::operator()(const Val<>& position, const Offsets& bases) const {
  std::vector<Val<>> steps{position};
  for (const Division& division : divisions_) steps.push_back(division.quotient(steps.back()));
  return generate(arrays_, [&](int array) {
    Var<> offset = bases.empty() ? constant(0, position.dtype()) : bases[array];
    for (std::size_t i = array; i < jumps_.size(); i += arrays_) offset += steps[i / arrays_] * jumps_[i];
    return Val<>(offset);
  });
}

}  // namespace kiln::stdlib
