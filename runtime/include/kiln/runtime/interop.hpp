// Sharing memory and streams with the program that Kiln lives in.
//
//   const Client client = adopt_stream(Client("cuda"), my_cuda_stream);
//   Tensor a = wrap(client, my_device_pointer, DType::f32, Layout::row_major({m, k}));
//   cublasSgemm(..., static_cast<float*>(native_pointer(cast(a, DType::f32))), ...);
#pragma once

#include "kiln/runtime/client.hpp"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace kiln {

/// A view of the application's memory, whose offset 0 is at `pointer`. `owner` is released once no tensor and no queued
/// work uses the memory: at once, or in a later wait.
Tensor wrap(const Client& client, void* pointer, DType dtype, const Layout& layout, std::shared_ptr<void> owner = {});

/// The address of element 0, for work that the application enqueues next on the tensor's stream. It counts as a write
/// there, so ask again for each use, and keep the tensor until the work is enqueued.
void* native_pointer(const Tensor& tensor);

/// A client of the same device whose work goes to the application's stream, which must outlive it and its tensors.
Client adopt_stream(const Client& device, void* native_stream);

/// The consumer calls the deleter. The values are ready in the order of the tensor's stream if that is an adopted one,
/// and otherwise when this returns.
DLManagedTensorVersioned* to_dlpack(const Tensor& tensor);
/// The form from before DLPack 1.0.
DLManagedTensor* to_legacy_dlpack(const Tensor& tensor);
/// Takes the duty to call the deleter, unless it throws. The values must be ready in the order of the client's stream.
Tensor from_dlpack(const Client& client, DLManagedTensorVersioned* managed);
Tensor from_dlpack(const Client& client, DLManagedTensor* managed);

}  // namespace kiln
