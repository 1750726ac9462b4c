#include "kiln/runtime/interop.hpp"

#include "context.hpp"
#include "kiln/ir/fail.hpp"
#include "tensor_state.hpp"

namespace kiln {

Tensor wrap(const Client& client, void* pointer, DType dtype, const Layout& layout, std::shared_ptr<void> owner) {
  if (layout.size() == 0) return detail::make_tensor(client, {}, dtype, layout);
  const int element = size_of(dtype);
  if (pointer == nullptr || reinterpret_cast<std::uintptr_t>(pointer) % element != 0) {
    fail(ErrorKind::invalid_argument, "cannot wrap {} as {}: it is null, or not a multiple of {}", pointer, dtype,
         element);
  }
  // The allocation is the footprint, so no view can reach past what the application vouched for.
  const Footprint footprint = layout.footprint();
  const i64 bytes = footprint.size() * element;
  detail::Context& context = client.stream().context;
  auto memory = context.device->adopt_memory(static_cast<std::byte*>(pointer) + footprint.first * element, bytes);
  return detail::make_tensor(client,
                             {context.foreign.adopt(client.stream(), std::move(memory), std::move(owner)), bytes},
                             dtype, {layout.shape(), layout.strides(), layout.offset() - footprint.first});
}

void* native_pointer(const Tensor& tensor) {
  const detail::TensorState& state = tensor.state();
  state.client.stream().require_running();
  if (tensor.size() > 0) state.client.stream().touch(state.storage.block, true);
  return reinterpret_cast<void*>(state.address);  // NOLINT(performance-no-int-to-ptr)
}

Client adopt_stream(const Client& device, void* native_stream) {
  return device.stream().context.adopt_stream(native_stream);
}

}  // namespace kiln
