// Where the elements of a tensor lie. Everything is counted in elements.
//
//   Layout image = Layout::row_major({3, 480, 640});
//   Layout pixels = image.permute({1, 2, 0});   // shape [480, 640, 3], strides [640, 1, 307200]
//   pixels.merged();                            // shape [307200, 3],   strides [1, 307200]
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kiln/ir/dtype.hpp"

namespace kiln {

inline constexpr int max_rank = 32;

/// One number per axis: extents, strides or axes. Braces take any mix of integer types.
class Shape : public std::vector<i64> {
  struct Entry {
    template <class T>
      requires std::is_integral_v<T>
    Entry(T value) : value(static_cast<i64>(value)) {}
    i64 value;
  };

 public:
  Shape() = default;
  Shape(std::initializer_list<Entry> entries) {
    reserve(entries.size());
    for (const Entry entry : entries) push_back(entry.value);
  }
  template <class T>
    requires std::is_integral_v<T>
  Shape(const std::vector<T>& entries) : vector(entries.begin(), entries.end()) {}
};

std::string to_string(const Shape& shape);

/// The shape that both broadcast to, by NumPy's rule, if there is one.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// The least and the greatest offset that a layout touches; `last < first` if it is empty.
struct Footprint {
  i64 first = 0;
  i64 last = -1;

  i64 size() const { return last - first + 1; }
};

class Layout {
 public:
  /// A single element, of rank 0.
  Layout() = default;
  /// Refuses negative extents, more than `max_rank` axes, and sizes or offsets past 2^59.
  Layout(Shape shape, Shape strides, i64 offset = 0);
  static Layout row_major(Shape shape);

  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  i64 offset() const { return offset_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  i64 size() const { return size_; }
  Footprint footprint() const { return footprint_; }

  /// Checks an axis; a negative one counts from the end.
  int axis(i64 axis) const;
  /// The offset of the i-th element in logical row-major order.
  i64 offset_of(i64 index) const;
  bool is_contiguous() const;
  /// Whether two coordinates share an offset.
  bool overlaps_itself() const;

  Layout permute(const Shape& axes) const;
  /// Indices `start, start + step, ...` short of `stop`. A negative step runs down, so its `stop` may be -1.
  Layout slice(i64 axis, i64 start, i64 stop, i64 step = 1) const;
  Layout flip(i64 axis) const;
  Layout broadcast_to(const Shape& shape) const;
  /// The same elements in the same order, if strides can say so. One extent may be -1, to be inferred.
  std::optional<Layout> reshape(Shape shape) const;
  /// The same elements in the same order, in the fewest axes.
  Layout merged() const;

  friend bool operator==(const Layout& a, const Layout& b) {
    return a.offset_ == b.offset_ && a.shape_ == b.shape_ && a.strides_ == b.strides_;
  }

 private:
  Shape shape_;
  Shape strides_;
  i64 offset_ = 0;
  i64 size_ = 1;
  Footprint footprint_{0, 0};
};

/// Drops axes of extent 1 from layouts of one shape, and merges each pair of neighbouring axes that all of them allow.
void merge_axes(std::span<Layout> layouts);

constexpr i64 ceil_div(i64 a, i64 b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr i64 round_up(i64 a, i64 multiple) { return ceil_div(a, multiple) * multiple; }
/// The largest power of two that divides `value`, or `limit`, a power of two, if that is less.
constexpr i64 power_of_two_in(i64 value, i64 limit) { return (value | limit) & -(value | limit); }

}  // namespace kiln
