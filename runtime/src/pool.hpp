// Keeps freed blocks for reuse, in stream order: a block goes back to the stream that used it at once, and to any other
// only when every stream that used it has passed it.
#pragma once

#include <limits>

#include "block.hpp"
#include "kiln/runtime/client.hpp"

namespace kiln::detail {

class Pool {
 public:
  Pool(Device& device, MemoryKind kind) : device_(device), kind_(kind) {}

  /// At least `bytes`, which is above 0. Host memory is idle when it is given; device memory may still be in use by
  /// `stream`'s earlier work. The block comes back when the last pointer to it goes.
  std::shared_ptr<Block> take(i64 bytes, Stream& stream);
  /// Frees every block that is not in use.
  void trim();
  void set_limit(i64 bytes);
  MemoryUsage usage() const;
  /// The bytes that could still be used on a device of this size.
  i64 room(i64 device_bytes) const;

 private:
  struct Spare {
    std::unique_ptr<Block> block;
    u64 age;  // when it came back
  };

  std::unique_ptr<Block> reuse(i64 bytes, const Stream& stream);
  std::unique_ptr<Block> grow(i64 bytes);
  std::unique_ptr<Block> allocate(i64 bytes);
  void give_back(Block* block);
  /// Frees the oldest spare blocks until at most this many bytes of them are left.
  void shrink_to(i64 spare_bytes);
  void count_in_use(i64 bytes);

  Device& device_;
  const MemoryKind kind_;
  mutable std::mutex mutex_;
  std::array<std::vector<Spare>, 512> spares_;  // by size class, oldest first
  i64 spare_bytes_ = 0;
  u64 clock_ = 0;
  i64 limit_ = std::numeric_limits<i64>::max();
  MemoryUsage usage_;
};

}  // namespace kiln::detail
