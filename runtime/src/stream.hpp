// A backend's queue, made thread-safe, ordered against the device's other streams, and keeper of its kernels' errors.
//
// No thread holds the locks of two streams, and none asks a pool for memory while it holds one.
#pragma once

#include "block.hpp"
#include "reports.hpp"

namespace kiln::detail {

class Context;

/// A context keeps its streams until it ends, and reopens those that no client holds, so a `Point` never dangles.
class Stream {
 public:
  Stream(Context& context, int index) : context(context), index(index) {}

  void open(std::unique_ptr<Queue> queue);
  /// Waits. An error that nobody is left to catch goes to stderr.
  void close() noexcept;

  /// Runs `enqueue(queue)` as the next command, after whatever other streams do to the same blocks.
  template <class Enqueue>
  void submit(std::span<const Access> accesses, Enqueue&& enqueue) {
    for (const Access& access : accesses) {
      if (!(*access.block)->is_private_to(*this)) order_after_others(access);
    }
    const std::scoped_lock lock(mutex_);
    ++submitted_;
    for (const Access& access : accesses) (*access.block)->note_use(*this, submitted_, access.writes);
    run_holding_faults([&] { enqueue(*queue_); });
  }
  void copy(const std::shared_ptr<Block>& from, i64 from_offset, const std::shared_ptr<Block>& to, i64 to_offset,
            i64 bytes);

  /// Waits, prints what kernels printed, and throws what they reported.
  void synchronize();
  std::shared_ptr<Marker> mark(Timing timing);
  /// Never waits, so it may say no a little longer than it must.
  bool has_passed(u64 ticket);
  /// Waits, and leaves errors for `synchronize`.
  void wait_until(u64 ticket);

  void* native_handle() { return queue_->native_handle(); }

  /// Made when a kernel first needs them.
  const ReportBuffers& reports();

  Context& context;
  const int index;
  std::atomic<i64> launches = 0;  // written under the lock

 private:
  struct Mark {
    std::shared_ptr<Marker> marker;
    u64 ticket = 0;
  };

  /// An interpreter throws at once what a device would report later.
  template <class Action>
  void run_holding_faults(Action&& action) {
    try {
      action();
    } catch (const Error& error) {
      if (!hold(error)) throw;
    }
  }
  bool hold(const Error& error);
  void order_after_others(const Access& access);
  /// A mark at or after the ticket; with no marker if the stream has passed it.
  Mark mark_after(u64 ticket);
  void note_passed(u64 ticket);

  std::mutex mutex_;
  std::unique_ptr<ReportBuffers> reports_;
  std::atomic<bool> has_reports_ = false;
  std::unique_ptr<Queue> queue_;
  u64 submitted_ = 0;
  std::atomic<u64> passed_ = 0;
  Mark probe_;                // what `has_passed` polls
  std::vector<u64> awaited_;  // by stream index: the ticket that this stream already comes after
  std::optional<Error> held_;
};

}  // namespace kiln::detail
