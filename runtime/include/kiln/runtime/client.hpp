// A device, with its memory, its streams and its compiled kernels. A Client is a cheap, shared, thread-safe handle.
//
//   Client client;   // the best device, or KILN_DEVICE
//   Tensor x = client.upload(std::vector<float>{1, 2, 3});
//   client.launch<twice>(Grid::cover(x.size()), x);
#pragma once

#include <functional>
#include <string_view>

#include "kiln/compiler/kernel.hpp"
#include "kiln/runtime/grid.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln {

struct ClientOptions {
  /// Narrows the device's target, to see how kernels fare on a lesser one.
  std::function<void(Target&)> adjust_target;
};

class Client {
 public:
  Client();
  /// "cuda", "cuda:1", "cpu".
  explicit Client(std::string_view device, const ClientOptions& options = {});
  /// A client with no device: tensors have no memory, and a launch only shows its recorded kernel, once, to `observe`.
  static Client dry_run(const Target& target, std::function<void(const ir::Function&)> observe);

  const std::string& name() const;
  const Target& target() const;

  Tensor empty(DType dtype, const Shape& shape) const;
  Tensor zeros(DType dtype, const Shape& shape) const;
  template <HostScalar T>
  Tensor upload(const std::vector<T>& values, const Shape& shape) const;
  template <HostScalar T>
  Tensor upload(const std::vector<T>& values) const;
  Tensor upload_bytes(const void* bytes, DType dtype, const Shape& shape) const;

  template <auto Function, class... Args>
  void launch(const Grid& grid, const Args&... arguments) const;

  /// Waits for the stream, and throws what its kernels reported.
  void synchronize() const;
  /// The device's time, in seconds, for the work that `enqueue` adds.
  double time(const std::function<void()>& enqueue) const;

  friend bool operator==(const Client&, const Client&);
};

}  // namespace kiln
