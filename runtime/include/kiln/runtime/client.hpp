// A stream of work on a device, with the device's memory and compiled kernels. A Client is a cheap, shared, thread-safe
// handle: its copies are the same stream.
//
//   Client client;   // the best device, or KILN_DEVICE
//   Tensor x = client.upload(std::vector<float>{1, 2, 3});
//   client.launch<twice>(Grid::cover(x.size()), x);
#pragma once

#include <functional>
#include <string_view>

#include "kiln/runtime/argument.hpp"
#include "kiln/runtime/call.hpp"
#include "kiln/runtime/grid.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln {

namespace detail {
class Stream;
}

/// A client that is given any of these has memory and kernels of its own, shared only with its `new_stream`s.
struct ClientOptions {
  /// Narrows the device's target, to see how kernels fare on a lesser one.
  std::function<void(Target&)> adjust_target;
  /// In place of `default_cache_folder()`. Empty for no disk cache.
  std::optional<std::string> cache_folder;
};

/// What all the streams of a device have done so far.
struct Counters {
  i64 recordings = 0;
  i64 compiles = 0;
  i64 disk_hits = 0;
  i64 launches = 0;
};

/// In bytes of device memory.
struct MemoryUsage {
  i64 in_use = 0;    // by live tensors
  i64 reserved = 0;  // those, and the blocks that are kept for reuse
  i64 peak_in_use = 0;
  i64 allocations = 0;  // how often the driver was asked for memory
};

class Client {
 public:
  Client();
  /// "cuda", "cuda:1", "cpu".
  explicit Client(std::string_view device, const ClientOptions& options = {});
  explicit Client(std::shared_ptr<detail::Stream> stream) : stream_(std::move(stream)) {}
  // A move is a copy, so that no client is ever null.
  Client(const Client&) = default;
  Client& operator=(const Client&) = default;
  /// A client with no device: tensors have no memory, and a launch only shows its recorded kernel, once, to `observe`.
  static Client dry_run(const Target& target, std::function<void(const ir::Function&)> observe);

  /// "cuda:0".
  const std::string& name() const;
  /// "NVIDIA H100 80GB HBM3".
  const std::string& description() const;
  const Target& target() const;
  Counters counters() const;

  Tensor empty(DType dtype, const Shape& shape) const;
  Tensor zeros(DType dtype, const Shape& shape) const;
  /// As `empty`, but each row starts at a multiple of `row_alignment` bytes, a power of two up to 256.
  Tensor empty_pitched(DType dtype, const Shape& shape, int row_alignment = 16) const;
  template <HostScalar T>
  Tensor upload(const std::vector<T>& values, const Shape& shape) const {
    detail::require_count(values.size(), shape);
    return upload_bytes(detail::as_array(values).data(), dtype_of<T>, shape);
  }
  template <HostScalar T>
  Tensor upload(const std::vector<T>& values) const {
    return upload(values, {values.size()});
  }
  Tensor upload_bytes(const void* bytes, DType dtype, const Shape& shape) const;
  /// In pinned host memory, which kernels and `transfer` reach with no staging; see `Tensor::host_data`.
  Tensor empty_pinned(DType dtype, const Shape& shape) const;

  MemoryUsage memory_usage() const;
  /// Allocations that would reserve more than this throw `ErrorKind::out_of_memory`.
  void set_memory_limit(i64 bytes) const;
  /// Hands the blocks that no tensor uses back to the driver, once their work is done.
  void trim_memory() const;

  template <auto Function, class... Args>
  void launch(const Grid& grid, const Args&... arguments) const {
    using Tag = std::integral_constant<decltype(Function), Function>;
    call(Function, detail::Identity<>{detail::spelling_of_value<Function>(), detail::number_of<Tag>(), {}}, grid,
         arguments...);
  }
  /// A function object that has state, such as a lambda that captures, is recorded at every launch; see `keyed`.
  template <detail::KernelFunction F, class... Args>
  void launch(const F& function, const Grid& grid, const Args&... arguments) const {
    const u64 number = std::is_empty_v<F> ? detail::number_of<F>() : 0;
    call(function, detail::Identity<>{detail::spelling_of_type<F>(), number, {}}, grid, arguments...);
  }
  template <class F, class... Keys, class... Args>
  void launch(const Keyed<F, Keys...>& keyed, const Grid& grid, const Args&... arguments) const {
    static_assert(std::is_class_v<F>, "a key is for a lambda or a function object; launch a function as launch<f>");
    const u64 number = detail::number_of<Keyed<F, Keys...>>();
    call(keyed.function, detail::Identity<Keys...>{detail::spelling_of_type<F>(), number, keyed.keys}, grid,
         arguments...);
  }
  void launch(const Kernel& kernel, const Grid& grid, ListOf<Argument> arguments) const;
  /// The arguments and the grid must keep what the function's own specs promise. It may be in the lowered form.
  void launch(const ir::Function& function, const Grid& grid, ListOf<Argument> arguments) const;

  /// Waits for the stream, and throws what its kernels reported.
  void synchronize() const;
  /// Whether all the stream's work is done. It waits only to throw an error that has been reported already.
  bool poll() const;
  /// The device's time, in seconds, for the work that `enqueue` adds.
  double time(const std::function<void()>& enqueue) const;

  /// Another stream of this device. Work on a tensor that both use is ordered as it was issued.
  Client new_stream() const;
  /// The driver's own handle of this stream, such as a CUstream; null if the backend has none.
  void* native_stream() const;

  /// Whether the two can use each other's tensors; they may be different streams.
  friend bool operator==(const Client&, const Client&);

  detail::Stream& stream() const { return *stream_; }
  const std::shared_ptr<detail::Stream>& shared_stream() const { return stream_; }

 private:
  template <class F, class Identity, class... Args>
  void call(const F& function, const Identity& identity, const Grid& grid, const Args&... arguments) const {
    launch(detail::TypedCall<F, Identity, Args...>(function, identity, arguments...), grid);
  }
  void launch(const detail::Call& call, const Grid& grid) const;

  std::shared_ptr<detail::Stream> stream_;
};

}  // namespace kiln
