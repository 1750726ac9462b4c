#include "kiln/runtime/tensor.hpp"

#include <algorithm>

#include "context.hpp"
#include "kiln/ir/fail.hpp"
#include "tensor_state.hpp"

namespace kiln {
namespace detail {
namespace {

TensorSpec describe(DType dtype, const Layout& layout, Address address) {
  const int rank = layout.rank();
  i64 multiples = rank > 0 ? layout.shape().back() : 1;
  i64 magnitudes = layout.size() | layout.footprint().size();
  for (int axis = 0; axis < rank; ++axis) {
    if (axis < rank - 1) multiples |= layout.strides()[axis];
    magnitudes |= layout.shape()[axis] | std::abs(layout.strides()[axis]);
  }
  using enum ir::Contiguity;
  return {.dtype = dtype,
          .rank = static_cast<u8>(rank),
          .contiguity = layout.is_contiguous()         ? contiguous
                        : layout.strides().back() == 1 ? unit_stride
                                                       : strided,
          .alignment = static_cast<u8>(power_of_two_in(static_cast<i64>(address % widest_access), widest_access)),
          .divisor = static_cast<u8>(power_of_two_in(multiples, widest_access)),
          .small = magnitudes <= std::numeric_limits<i32>::max()};
}

}  // namespace

TensorState::TensorState(const Client& client, Storage storage, DType dtype, Layout layout)
    : client(client), storage(std::move(storage)), layout(std::move(layout)) {
  const i64 element = size_of(dtype);
  const Layout& view = this->layout;
  if (view.size() > 0) {
    const Footprint footprint = view.footprint();
    if (footprint.first < 0 || (footprint.last + 1) * element > this->storage.bytes) {
      fail(ErrorKind::invalid_argument,
           "shape {} with strides {} and offset {} reaches elements {} to {}, but the allocation has {}", view.shape(),
           view.strides(), view.offset(), footprint.first, footprint.last, this->storage.bytes / element);
    }
    region = {this->storage.block->memory.get(), footprint.first * element, footprint.size() * element};
    first_byte = region.memory->address + region.offset;
    address = region.memory->address + view.offset() * element;
  }
  spec = describe(dtype, view, address);
}

Tensor allocate_tensor(const Client& client, DType dtype, Layout layout, Pool& pool) {
  Storage storage;
  if (layout.size() > 0) {
    storage.bytes = (layout.footprint().last + 1) * size_of(dtype);
    storage.block = pool.take(storage.bytes, client.stream());
    if (client.target().has(Feature::sanitizer)) {
      const Access access{&storage.block, true};
      client.stream().submit({"", {&access, 1}},
                             [&](Queue& queue) { queue.discard({storage.block->memory.get(), 0, storage.bytes}); });
    }
  }
  return make_tensor(client, std::move(storage), dtype, std::move(layout));
}

std::string describe_device(const Client& client, const Client& other) {
  return client.name() == other.name() ? "a separately opened " + client.name() : client.name();
}

void require_host_type(DType given, DType actual) {
  if (given != actual)
    fail(ErrorKind::invalid_argument, "the tensor is {}, but the host's values are {}", actual, given);
}

void require_count(std::size_t values, const Shape& shape) {
  const i64 size = Layout::row_major(shape).size();
  if (std::cmp_not_equal(values, size)) {
    fail(ErrorKind::invalid_argument, "shape {} has {} elements, but {} values were given", shape, size, values);
  }
}

}  // namespace detail

Client Tensor::client() const { return state_->client; }
DType Tensor::dtype() const { return state_->spec.dtype; }
const Layout& Tensor::layout() const { return state_->layout; }
u64 Tensor::address() const { return state_->address; }
const TensorSpec& Tensor::spec() const { return state_->spec; }

bool Tensor::may_overlap(const Tensor& other) const {
  return state_->client == other.state_->client && state_->overlaps(*other.state_);
}

Tensor Tensor::permute(const Shape& axes) const { return with_layout(layout().permute(axes)); }
Tensor Tensor::flip(i64 axis) const { return with_layout(layout().flip(axis)); }
Tensor Tensor::broadcast_to(const Shape& shape) const { return with_layout(layout().broadcast_to(shape)); }

Tensor Tensor::slice(i64 axis, i64 start, i64 stop, i64 step) const {
  return with_layout(layout().slice(axis, start, stop, step));
}

Tensor Tensor::reshape(const Shape& to) const {
  if (std::optional<Layout> reshaped = layout().reshape(to)) return with_layout(std::move(*reshaped));
  fail(ErrorKind::invalid_argument, "shape {} with strides {} has no view as {}: call into_contiguous first", shape(),
       strides(), to);
}

Tensor Tensor::bitcast(DType to) const {
  const i64 old_size = size_of(dtype()), new_size = size_of(to);
  if (old_size == new_size) return detail::make_tensor(state_->client, state_->storage, to, layout());

  const auto refuse = [&](std::string_view cause) {
    fail(ErrorKind::invalid_argument, "cannot view {} {} with strides {} and offset {} as {}: {}", dtype(), shape(),
         strides(), layout().offset(), to, cause);
  };
  const auto rescale = [&](i64 count) {
    if (count * old_size % new_size != 0) refuse("its rows are not whole, aligned elements of that type");
    return count * old_size / new_size;
  };
  if (rank() == 0 || (strides().back() != 1 && shape().back() > 1)) refuse("it needs a dense last axis");
  Shape new_shape = shape(), new_strides = strides();
  new_shape.back() = rescale(shape().back());
  new_strides.back() = 1;
  for (int axis = 0; axis < rank() - 1; ++axis) {
    if (shape()[axis] > 1 && size() > 0) new_strides[axis] = rescale(strides()[axis]);
  }
  if (address() % new_size != 0) refuse("its address is not aligned for that type");
  const i64 offset = size() > 0 ? rescale(layout().offset()) : 0;
  return detail::make_tensor(state_->client, state_->storage, to, {new_shape, new_strides, offset});
}

Tensor Tensor::as_strided(const Shape& shape, const Shape& strides, i64 offset) const {
  return with_layout({shape, strides, offset});
}

Tensor Tensor::with_layout(Layout layout) const {
  return detail::make_tensor(state_->client, state_->storage, dtype(), std::move(layout));
}

Tensor Tensor::on(const Client& stream) const {
  if (stream != state_->client) {
    fail(ErrorKind::invalid_argument, "the tensor is on {}, but the stream on {}",
         detail::describe_device(state_->client, stream), stream.name());
  }
  return detail::make_tensor(stream, state_->storage, dtype(), layout());
}

bool Tiles::can_take(const Tensor& tensor) {
  constexpr i64 unit = 16, max_extent = std::numeric_limits<i32>::max(), max_stride_bytes = i64{1} << 40;
  if (tensor.rank() < 2 || tensor.rank() > 5 || tensor.size() == 0) return false;
  const auto fits = [&](i64 stride) {
    const i64 bytes = stride * size_of(tensor.dtype());
    return bytes > 0 && bytes < max_stride_bytes && bytes % unit == 0;
  };
  return tensor.address() % unit == 0 && tensor.strides().back() == 1 &&
         std::ranges::max(tensor.shape()) <= max_extent &&
         std::all_of(tensor.strides().begin(), tensor.strides().end() - 1, fits);
}

}  // namespace kiln
