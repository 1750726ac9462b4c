// An allocation, and how far along each stream it is in use. That one record orders a tensor's work across streams, and
// tells the pool when the memory may be used again.
#pragma once

#include <atomic>
#include <mutex>

#include "kiln/runtime/backend.hpp"

namespace kiln::detail {

class Stream;

/// A place in a stream's work. A stream numbers its commands from 1.
struct Point {
  Stream* stream;
  u64 ticket;
};

class Block {
 public:
  explicit Block(std::unique_ptr<Memory> memory) : memory(std::move(memory)) {}

  /// Whether no other stream has used it: the common case, in which nothing here takes a lock.
  bool is_private_to(const Stream& stream) const {
    return home_ == &stream && !has_visitors_.load(std::memory_order_acquire);
  }
  /// Called under the stream's lock.
  void note_use(Stream& stream, u64 ticket, bool writes);
  /// The last commands, on any stream but `except`, that a new read or write must come after.
  std::vector<Point> conflicts(bool writes, const Stream* except = nullptr) const;

  /// Whether the host, or the stream `except`, may overwrite it with no wait.
  bool is_idle(const Stream* except = nullptr) const;
  void wait_until_idle() const;
  /// Hands it to a stream for which `is_idle` holds, and forgets the others.
  void move_to(Stream& stream);

  const std::unique_ptr<Memory> memory;

 private:
  struct Visit {
    Stream* stream;
    u64 last_use, last_write;
  };

  Stream* home_ = nullptr;
  std::atomic<u64> last_use_ = 0, last_write_ = 0;  // on the home stream
  std::atomic<bool> has_visitors_ = false;
  mutable std::mutex mutex_;
  std::vector<Visit> visits_;
};

/// A command's use of a block. It points to the owner's own pointer, so a launch counts no references, and a graph can.
struct Access {
  const std::shared_ptr<Block>* block;
  bool writes;
};

}  // namespace kiln::detail
