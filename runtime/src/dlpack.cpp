// Tensors to and from DLPack, in both its forms.

#include <dlpack/dlpack.h>

#include <algorithm>

#include "context.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/runtime/interop.hpp"
#include "tensor_state.hpp"

namespace kiln {
namespace {

DLDataType to_dl(DType dtype) {
  const auto code = [&] {
    switch (dtype) {
      case DType::boolean: return kDLBool;
      case DType::bf16: return kDLBfloat;
      case DType::e4m3: return kDLFloat8_e4m3fn;
      case DType::e5m2: return kDLFloat8_e5m2;
      default: return is_float(dtype) ? kDLFloat : is_signed(dtype) ? kDLInt : kDLUInt;
    }
  }();
  return {static_cast<u8>(code), static_cast<u8>(8 * size_of(dtype)), 1};
}

DType from_dl(DLDataType type) {
  for (const DType dtype : all_dtypes) {
    if (type.code == to_dl(dtype).code && type.bits == to_dl(dtype).bits && type.lanes == 1) return dtype;
  }
  fail(ErrorKind::unsupported, "Kiln has no type for DLPack's code {} with {} bits and {} lanes", type.code, type.bits,
       type.lanes);
}

DLDevice device_of(const Client& client) {
  const std::string& backend = client.target().backend;
  if (client.stream().context.is_dry_run() || (backend != "cpu" && backend != "cuda")) {
    fail(ErrorKind::unsupported, "DLPack can describe the memory of cpu and cuda, but not of {}", client.name());
  }
  return {backend == "cpu" ? kDLCPU : kDLCUDA, std::stoi(client.name().substr(backend.size() + 1))};
}

template <class Managed>
struct Exported {
  static void release(Managed* managed) {
    const std::unique_ptr<Exported> self(static_cast<Exported*>(managed->manager_ctx));
    // What the consumer has enqueued on the stream must be passed before another stream gets the memory.
    const detail::TensorState& state = self->tensor.state();
    try {
      if (state.storage.block) state.client.stream().touch(state.storage.block, true);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The caller is C, and a device that has failed has no order to keep.
    }
  }

  Tensor tensor;
  Shape shape = tensor.shape();
  Shape strides = tensor.strides();
  Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization)
};

template <class Managed>
Managed* export_tensor(const Tensor& tensor) {
  const Client client = tensor.client();
  const DLDevice device = device_of(client);
  void* data = native_pointer(tensor);
  if (!client.stream().is_adopted) client.synchronize();
  auto* exported = new Exported<Managed>{tensor};
  exported->managed.dl_tensor = {
      data, device, tensor.rank(), to_dl(tensor.dtype()), exported->shape.data(), exported->strides.data(), 0};
  exported->managed.manager_ctx = exported;
  exported->managed.deleter = Exported<Managed>::release;
  return &exported->managed;
}

Layout layout_of(const DLTensor& tensor) {
  if (tensor.ndim < 0 || tensor.ndim > max_rank || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    fail(ErrorKind::invalid_argument, "a DLPack tensor needs a shape, and a rank from 0 to {}; its rank is {}",
         max_rank, tensor.ndim);
  }
  const auto read = [&](const i64* entries) { return Shape(std::vector(entries, entries + tensor.ndim)); };
  return tensor.strides == nullptr ? Layout::row_major(read(tensor.shape))
                                   : Layout(read(tensor.shape), read(tensor.strides));
}

template <class Managed>
Tensor import_tensor(const Client& client, Managed* managed) {
  const DLTensor& described = managed->dl_tensor;
  const DLDevice device = device_of(client);
  if (described.device.device_type != device.device_type || described.device.device_id != device.device_id) {
    fail(ErrorKind::invalid_argument, "the DLPack tensor is on device {} of type {}, but {} is device {} of type {}",
         described.device.device_id, static_cast<int>(described.device.device_type), client.name(), device.device_id,
         static_cast<int>(device.device_type));
  }
  const auto release = [](Managed* used) {
    if (used->deleter != nullptr) used->deleter(used);
  };
  // Filled last, so that a refusal leaves the tensor with the caller.
  const auto owner = std::make_shared<std::unique_ptr<Managed, decltype(release)>>();
  const Tensor tensor = wrap(client, static_cast<std::byte*>(described.data) + described.byte_offset,
                             from_dl(described.dtype), layout_of(described), owner);
  owner->reset(managed);
  return tensor;
}

void require_tensor(const void* managed) {
  if (managed == nullptr) fail(ErrorKind::invalid_argument, "the DLPack tensor is null");
}

}  // namespace

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor) {
  auto* managed = export_tensor<DLManagedTensorVersioned>(tensor);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  return managed;
}

DLManagedTensor* to_legacy_dlpack(const Tensor& tensor) { return export_tensor<DLManagedTensor>(tensor); }

Tensor from_dlpack(const Client& client, DLManagedTensorVersioned* managed) {
  require_tensor(managed);
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    fail(ErrorKind::unsupported, "the tensor is of DLPack {}, but Kiln reads DLPack {}", managed->version.major,
         DLPACK_MAJOR_VERSION);
  }
  if ((managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
    fail(ErrorKind::unsupported, "the DLPack tensor is read-only, but any Kiln tensor may be written: export a copy");
  }
  return import_tensor(client, managed);
}

Tensor from_dlpack(const Client& client, DLManagedTensor* managed) {
  require_tensor(managed);
  return import_tensor(client, managed);
}

}  // namespace kiln
