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

namespace detail {
struct TensorState;

void require_host_type(DType given, DType actual);

// `std::vector<bool>` has no array of elements, so booleans go through bytes.

template <class T, class Fill>
std::vector<T> make_values(i64 size, Fill fill) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<u8> bytes = make_values<u8>(size, fill);
    return {bytes.begin(), bytes.end()};
  } else {
    std::vector<T> values(size);
    fill(values.data());
    return values;
  }
}

template <class T>
const std::vector<T>& as_array(const std::vector<T>& values) {
  return values;  // NOLINT(bugprone-return-const-ref-from-parameter)
}
inline std::vector<u8> as_array(const std::vector<bool>& values) { return {values.begin(), values.end()}; }

void require_count(std::size_t values, const Shape& shape);

}  // namespace detail

class Tensor {
 public:
  explicit Tensor(std::shared_ptr<const detail::TensorState> state) : state_(std::move(state)) {}
  // A move is a copy, so that no tensor is ever null.
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;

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
  /// What a kernel may know of it, as a read-only argument that may overlap others.
  const TensorSpec& spec() const;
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
  /// The same elements, for another stream of the device: reads, and library calls on the result, run there.
  Tensor on(const Client& stream) const;

  /// Waits for the work before it, and gives the elements in logical row-major order. `T` must be the tensor's type.
  template <HostScalar T>
  std::vector<T> read() const {
    detail::require_host_type(dtype_of<T>, dtype());
    return detail::make_values<T>(size(), [&](void* to) { read_bytes(to); });
  }
  /// The same, as `size() * size_of(dtype())` bytes.
  void read_bytes(void* to) const;

  /// Replaces the elements, in logical row-major order, after the work before it. `values` may be dropped at once.
  template <HostScalar T>
  void write(const std::vector<T>& values) const {
    detail::require_host_type(dtype_of<T>, dtype());
    detail::require_count(values.size(), shape());
    write_bytes(detail::as_array(values).data());
  }
  void write_bytes(const void* from) const;
  /// Waits for the work on the tensor, and gives its element 0. For pinned tensors, and those of a CPU.
  void* host_data() const;

  /// A new row-major tensor with the same values, on any device.
  Tensor copy_to(const Client& client) const;

  const detail::TensorState& state() const { return *state_; }

 private:
  std::shared_ptr<const detail::TensorState> state_;
};

/// Copies between tensors of one shape and type on any devices. Within a device, it does not wait.
void transfer(const Tensor& from, const Tensor& to);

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
