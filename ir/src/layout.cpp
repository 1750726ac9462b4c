#include "kiln/ir/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "kiln/ir/fail.hpp"

namespace kiln {
namespace {

// Leaves room to count any offset in bytes, and to add two of them.
constexpr i64 max_offset = i64{1} << 59;

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) {
  fail(ErrorKind::invalid_argument, cause, std::forward<Args>(args)...);
}

bool in_range(i64 value) { return value >= -max_offset && value <= max_offset; }

i64 checked_product(i64 a, i64 b, const Shape& shape) {
  i64 product = 0;
  if (__builtin_mul_overflow(a, b, &product) || !in_range(product)) {
    refuse("a tensor of shape {} would have sizes or offsets past the limit of 2^59", shape);
  }
  return product;
}

struct Axis {
  i64 extent, stride, reach;  // `reach`: the span of this axis and of all that have smaller strides
};

/// Whether steps along `axes`, fewer than each extent in either direction and not all zero, can sum to `distance`.
bool can_travel(std::span<const Axis> axes, i64 distance, bool moved) {
  if (axes.empty()) return moved && distance == 0;
  const Axis& outer = axes.back();
  const auto inner = axes.first(axes.size() - 1);
  const i64 slack = inner.empty() ? 0 : inner.back().reach;
  // Travel is symmetric, so the first step that is not zero may be taken to be positive.
  const i64 least = std::max(moved ? 1 - outer.extent : 0, ceil_div(distance - slack, outer.stride));
  for (i64 steps = least; steps < outer.extent && steps * outer.stride <= distance + slack; ++steps) {
    if (can_travel(inner, distance - steps * outer.stride, moved || steps != 0)) return true;
  }
  return false;
}

}  // namespace

std::string to_string(const Shape& shape) {
  std::string text;
  for (const i64 entry : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", entry);
  return "[" + text + "]";
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    i64& extent = result[a.size() - b.size() + i];
    if (extent == 1) extent = b[i];
    if (b[i] != 1 && b[i] != extent) return std::nullopt;
  }
  return result;
}

Layout::Layout(Shape shape, Shape strides, i64 offset)
    : shape_(std::move(shape)), strides_(std::move(strides)), offset_(offset), footprint_{offset, offset} {
  if (shape_.size() != strides_.size()) refuse("shape {} and strides {} differ in rank", shape_, strides_);
  if (shape_.size() > max_rank) refuse("rank {} is past the limit of {}", shape_.size(), max_rank);
  checked_product(offset, 1, shape_);
  i64 nonzero_size = 1;
  for (int i = 0; i < rank(); ++i) {
    if (shape_[i] < 0) refuse("shape {} has a negative extent", shape_);
    nonzero_size = checked_product(nonzero_size, std::max<i64>(shape_[i], 1), shape_);
    size_ *= shape_[i];
    checked_product(strides_[i], 1, shape_);
    i64& end = strides_[i] < 0 ? footprint_.first : footprint_.last;
    end = checked_product(end + checked_product(std::max<i64>(shape_[i] - 1, 0), strides_[i], shape_), 1, shape_);
  }
  if (size_ == 0) footprint_ = {offset, offset - 1};
}

Layout Layout::row_major(Shape shape) {
  Shape strides = shape;
  i64 stride = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    strides[i] = stride;
    stride = checked_product(stride, std::max<i64>(shape[i], 1), shape);
  }
  return {std::move(shape), std::move(strides)};
}

int Layout::axis(i64 axis) const {
  if (axis < -rank() || axis >= rank()) refuse("shape {} has no axis {}", shape_, axis);
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

i64 Layout::offset_of(i64 index) const {
  i64 offset = offset_;
  for (int i = rank(); i-- > 0; index /= shape_[i]) offset += index % shape_[i] * strides_[i];
  return offset;
}

bool Layout::is_contiguous() const {
  i64 stride = 1;
  for (int i = rank(); size_ > 0 && i-- > 0; stride *= shape_[i]) {
    if (shape_[i] != 1 && strides_[i] != stride) return false;
  }
  return true;
}

bool Layout::overlaps_itself() const {
  if (is_contiguous()) return false;
  if (size_ > footprint_.size()) return true;
  std::vector<Axis> axes;
  for (int i = 0; i < rank(); ++i) {
    if (shape_[i] == 1) continue;
    if (strides_[i] == 0) return true;
    axes.push_back({shape_[i], std::abs(strides_[i]), 0});
  }
  std::ranges::sort(axes, {}, &Axis::stride);
  i64 reach = 0;
  for (Axis& axis : axes) axis.reach = reach += (axis.extent - 1) * axis.stride;
  // Where each stride clears the axes inside it, as in any slice of a dense tensor, the search never branches.
  return can_travel(axes, 0, false);
}

Layout Layout::permute(const Shape& axes) const {
  Shape shape, strides;
  u64 seen = 0;
  for (const i64 entry : axes) {
    const int from = axis(entry);
    seen |= u64{1} << from;
    shape.push_back(shape_[from]);
    strides.push_back(strides_[from]);
  }
  if (axes.size() != shape_.size() || seen != (u64{1} << rank()) - 1) {
    refuse("{} is not a permutation of the axes of shape {}", axes, shape_);
  }
  return {std::move(shape), std::move(strides), offset_};
}

Layout Layout::slice(i64 which, i64 start, i64 stop, i64 step) const {
  const int i = axis(which);
  const bool valid = step > 0 ? 0 <= start && start <= stop && stop <= shape_[i]
                              : step < 0 && -1 <= stop && stop <= start && start < shape_[i];
  if (!valid || !in_range(step)) {
    refuse("the slice from {} to {} by {} does not fit axis {} of shape {}", start, stop, step, i, shape_);
  }
  Shape shape = shape_, strides = strides_;
  shape[i] = ceil_div(std::abs(stop - start), std::abs(step));
  if (shape[i] > 1) strides[i] *= step;
  const i64 offset = shape[i] > 0 ? offset_ + start * strides_[i] : offset_;
  return {std::move(shape), std::move(strides), offset};
}

Layout Layout::flip(i64 which) const { return slice(which, shape_[axis(which)] - 1, -1, -1); }

Layout Layout::broadcast_to(const Shape& shape) const {
  if (broadcast_shapes(shape_, shape) != shape) refuse("shape {} does not broadcast to {}", shape_, shape);
  const std::size_t added = shape.size() - shape_.size();
  Shape strides;
  strides.resize(shape.size());
  for (std::size_t i = 0; i < shape_.size(); ++i) strides[added + i] = shape_[i] == shape[added + i] ? strides_[i] : 0;
  return {shape, std::move(strides), offset_};
}

std::optional<Layout> Layout::reshape(Shape shape) const {
  const Shape asked = shape;
  if (const auto unknown = std::ranges::find(shape, -1); unknown != shape.end()) {
    *unknown = 1;
    *unknown = size_ / std::max<i64>(row_major(shape).size(), 1);
  }
  Shape strides = row_major(shape).strides();
  if (row_major(shape).size() != size_) refuse("cannot reshape {} to {}: their sizes differ", shape_, asked);
  if (is_contiguous()) return Layout(std::move(shape), std::move(strides), offset_);

  // Each merged axis is one run of evenly spaced elements, which new axes may subdivide but not straddle.
  const Layout runs = merged();
  int run = runs.rank() - 1;
  i64 used = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    if (used == runs.shape_[run] && run > 0) {
      --run;
      used = 1;
    }
    if (runs.shape_[run] % (used * shape[i]) != 0) return std::nullopt;
    strides[i] = runs.strides_[run] * used;
    used *= shape[i];
  }
  return Layout(std::move(shape), std::move(strides), offset_);
}

Layout Layout::merged() const {
  Layout layout = *this;
  merge_axes({&layout, 1});
  return layout;
}

void merge_axes(std::span<Layout> layouts) {
  const Shape& extents = layouts.front().shape();
  Shape shape;
  std::array<int, max_rank> innermost{};  // for each merged axis, the old one whose stride it takes
  for (int i = 0; i < layouts.front().rank(); ++i) {
    if (extents[i] == 1) continue;
    const auto continues = [&](const Layout& layout) {
      return layout.strides()[innermost[shape.size() - 1]] == layout.strides()[i] * extents[i];
    };
    if (!shape.empty() && std::ranges::all_of(layouts, continues)) {
      shape.back() *= extents[i];
    } else {
      shape.push_back(extents[i]);
    }
    innermost[shape.size() - 1] = i;
  }
  if (shape.size() == extents.size()) return;
  for (Layout& layout : layouts) {
    Shape strides = shape;
    for (std::size_t i = 0; i < shape.size(); ++i) strides[i] = layout.strides()[innermost[i]];
    layout = Layout(shape, std::move(strides), layout.offset());
  }
}

}  // namespace kiln
