// A view of device memory, on the host: a cheap, shared handle that knows its client.
//
//   Tensor image = client.upload(pixels, {480, 640, 3});
//   Tensor red = image.slice(2, 0, 1).flip(0);   // no copy
//   std::vector<u8> host = red.read<u8>();       // waits; logical row-major order
#pragma once

#include <memory>
#include <vector>

#include "kiln/compiler/spec.hpp"
#include "kiln/ir/layout.hpp"

namespace kiln {

class Client;

class Tensor {
 public:
  Client client() const;
  DType dtype() const;
  const Layout& layout() const;
  const Shape& shape() const { return layout().shape(); }
  const Shape& strides() const { return layout().strides(); }
  int rank() const { return layout().rank(); }
  i64 size() const { return layout().size(); }
  bool is_contiguous() const { return layout().is_contiguous(); }

  /// The device address of the element whose coordinates are all 0.
  u64 address() const;
  /// Whether the two footprints in memory meet; they may still share no element.
  bool may_overlap(const Tensor& other) const;

  // Views. Everything is in elements, and is checked against the allocation.
  Tensor permute(const Shape& axes) const;
  Tensor slice(i64 axis, i64 start, i64 stop, i64 step = 1) const;
  Tensor flip(i64 axis) const;
  Tensor broadcast_to(const Shape& shape) const;
  /// Refuses a shape that no strides can give; `into_contiguous` first.
  Tensor reshape(const Shape& shape) const;
  /// For a type of another size, the last axis must be dense, and grows or shrinks to fit.
  Tensor bitcast(DType dtype) const;
  /// `offset` counts from the start of the allocation, as `layout().offset()` does.
  Tensor as_strided(const Shape& shape, const Shape& strides, i64 offset) const;
  Tensor with_layout(Layout layout) const;

  /// Waits for the work before it, and gives the elements in logical row-major order. `T` must be the tensor's type.
  template <HostScalar T>
  std::vector<T> read() const;
  /// The same, as `size() * size_of(dtype())` bytes.
  void read_bytes(void* to) const;
};

/// A tensor as the argument of a `TilesIn` or `TilesOut` parameter, copied in boxes of its last two axes.
struct Tiles {
  Tensor tensor;
  int rows;
  int columns;
  int swizzle = 0;

  /// Bulk copies need a rank of 2 to 5, no empty axis, a dense last axis, and an address and other strides that are
  /// positive multiples of 16 bytes.
  static bool can_take(const Tensor& tensor);
};

}  // namespace kiln
