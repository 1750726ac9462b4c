#include "kiln/runtime/client.hpp"

#include <bit>

#include "context.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/runtime/registry.hpp"
#include "tensor_state.hpp"

namespace kiln {

Client::Client() : Client(default_device()) {}

Client::Client(std::string_view device, const ClientOptions& options)
    : Client(detail::Context::open(device, options)->open_stream()) {}

const std::string& Client::name() const { return stream_->context.name; }
const std::string& Client::description() const { return stream_->context.info.description; }
const Target& Client::target() const { return stream_->context.target; }

Counters Client::counters() const {
  const detail::KernelCache& kernels = stream_->context.kernels;
  return {kernels.recordings, kernels.compiles, kernels.disk_hits, stream_->context.launches()};
}

Tensor Client::empty(DType dtype, const Shape& shape) const {
  return detail::allocate_tensor(*this, dtype, Layout::row_major(shape), stream_->context.pool);
}

Tensor Client::zeros(DType dtype, const Shape& shape) const {
  const Tensor tensor = empty(dtype, shape);
  if (tensor.size() > 0) {
    const detail::TensorState& state = tensor.state();
    const detail::Access access{&state.storage.block, true};
    stream_->submit({"zero", {&access, 1}}, [&](Queue& queue) { queue.zero(state.region); });
  }
  return tensor;
}

Tensor Client::empty_pitched(DType dtype, const Shape& shape, int row_alignment) const {
  if (row_alignment > Memory::alignment || !std::has_single_bit(static_cast<unsigned>(row_alignment)) ||
      row_alignment < 0) {
    fail(ErrorKind::invalid_argument, "a row alignment of {} is not a power of two up to {}", row_alignment,
         Memory::alignment);
  }
  if (Layout::row_major(shape).rank() < 2) return empty(dtype, shape);
  Shape padded = shape;
  padded.back() = round_up(shape.back(), std::max(row_alignment / size_of(dtype), 1));
  return empty(dtype, padded).slice(-1, 0, shape.back());
}

Tensor Client::upload_bytes(const void* bytes, DType dtype, const Shape& shape) const {
  const Tensor tensor = empty(dtype, shape);
  tensor.write_bytes(bytes);
  return tensor;
}

Tensor Client::empty_pinned(DType dtype, const Shape& shape) const {
  return detail::allocate_tensor(*this, dtype, Layout::row_major(shape), stream_->context.staging);
}

MemoryUsage Client::memory_usage() const { return stream_->context.pool.usage(); }

void Client::set_memory_limit(i64 bytes) const {
  if (bytes < 0) fail(ErrorKind::invalid_argument, "a memory limit of {} bytes is negative", bytes);
  stream_->context.pool.set_limit(bytes);
}

void Client::trim_memory() const {
  stream_->context.pool.trim();
  stream_->context.staging.trim();
}

void Client::synchronize() const { stream_->synchronize(); }
bool Client::poll() const { return stream_->poll(); }

double Client::time(const std::function<void()>& enqueue) const {
  const std::shared_ptr<Marker> start = stream_->mark(Timing::on);
  enqueue();
  const std::shared_ptr<Marker> end = stream_->mark(Timing::on);
  synchronize();
  return end->seconds_since(*start);
}

Client Client::new_stream() const { return stream_->context.open_stream(); }

void* Client::native_stream() const {
  return stream_->with_queue([](Queue& queue) { return queue.native_handle(); });
}

bool operator==(const Client& a, const Client& b) { return &a.stream_->context == &b.stream_->context; }

}  // namespace kiln
