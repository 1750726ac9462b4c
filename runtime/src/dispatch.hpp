// The last step of a launch: packs its arguments, and enqueues its grid in as many parts as the device needs.
#pragma once

#include <memory_resource>

#include "kernel_cache.hpp"

namespace kiln::detail {

class Stream;

/// Memory on the stack, which keeps a launch of a usual size from allocating.
class Arena : public std::pmr::monotonic_buffer_resource {
 public:
  Arena() : monotonic_buffer_resource(buffer_, sizeof buffer_) {}

 private:
  std::byte buffer_[12 << 10];
};

void dispatch(Stream& stream, const ReadyKernel& kernel, const std::array<i64, 3>& groups,
              std::span<const BoundArgument> arguments, Arena& arena);

}  // namespace kiln::detail
