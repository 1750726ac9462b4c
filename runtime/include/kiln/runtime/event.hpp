// A point in a stream's work, and reads that do not hold up the host.
//
//   const Event start(client);
//   const Download result(matmul(a, b));
//   do_something_else();
//   std::vector<float> values = result.get<float>();
#pragma once

#include "kiln/runtime/client.hpp"

namespace kiln {

class Marker;

class Event {
 public:
  /// After all that is on the stream now.
  explicit Event(const Client& stream);

  bool is_reached() const;
  /// Leaves the stream's errors for its `synchronize`.
  void wait() const;
  /// Holds the later work of another stream back until this is reached. For another device, it is the host that waits.
  void hold_back(const Client& stream) const;
  /// Waits for both, and gives the device's time between them.
  double seconds_since(const Event& start) const;

 private:
  Client stream_;
  std::shared_ptr<Marker> marker_;
};

/// A tensor's elements, as they are after the work before it, on their way to pinned host memory.
class Download {
 public:
  explicit Download(const Tensor& tensor);

  bool is_ready() const { return arrival_.is_reached(); }
  /// Waits for this copy alone, but throws if the stream has reported an error.
  template <HostScalar T>
  std::vector<T> get() const {
    detail::require_host_type(dtype_of<T>, pinned_.dtype());
    return detail::make_values<T>(pinned_.size(), [&](void* to) { get_bytes(to); });
  }
  void get_bytes(void* to) const;

 private:
  Tensor pinned_;
  Event arrival_;
};

}  // namespace kiln
