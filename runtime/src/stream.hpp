// A backend's queue, made thread-safe, ordered against the device's other streams, and keeper of its kernels' errors.
//
// No thread holds the locks of two streams, and none asks a pool for memory while it holds one.
#pragma once

#include "block.hpp"
#include "capture.hpp"
#include "launch_log.hpp"
#include "reports.hpp"

namespace kiln::detail {

class Context;

struct Work {
  std::string_view name;  // in profiles; empty if it only orders what comes next
  std::span<const Access> accesses;
  i64 launches = 0;
};

struct TimedWork {
  std::string name;
  int stream;
  std::shared_ptr<Marker> start, end;
};

/// A context keeps its streams until it ends, and reopens those that no client holds, so a `Point` never dangles.
class Stream {
 public:
  Stream(Context& context, int index) : context(context), index(index) {}

  void open(std::unique_ptr<Queue> queue, bool adopted);
  /// Waits. An error that nobody is left to catch goes to stderr.
  void close() noexcept;

  /// Runs `enqueue(queue)` as the next command, after whatever other streams do to the same blocks.
  /// If this thread is capturing, the queue is the capture.
  template <class Enqueue>
  void submit(const Work& work, Enqueue&& enqueue) {
    LaunchLog::note_command();
    if (Capture* capture = Capture::active(context)) {
      capture->add(work.accesses, work.launches);
      enqueue(*capture);
      return;
    }
    const std::unique_lock lock = begin(work);
    if (timed_ && !work.name.empty()) [[unlikely]] {
      std::shared_ptr<Marker> start = queue_->mark(Timing::on);
      run_holding_faults([&] { enqueue(*queue_); });
      timed_->push_back({std::string(work.name), index, std::move(start), queue_->mark(Timing::on)});
    } else {
      run_holding_faults([&] { enqueue(*queue_); });
    }
  }
  /// Puts the stream after the other streams' work on a block, and counts as a use of it.
  void touch(const std::shared_ptr<Block>& block, bool writes);
  void copy(const std::shared_ptr<Block>& from, i64 from_offset, const std::shared_ptr<Block>& to, i64 to_offset,
            i64 bytes);

  /// Waits, prints what kernels printed, and throws what they reported.
  void synchronize();
  /// Whether all is done; see `Client::poll`.
  bool poll();
  /// Synchronizes if there is an error to throw.
  void throw_if_faulted();
  std::shared_ptr<Marker> mark(Timing timing);
  /// `use(queue)`, for what is no command.
  template <class Use>
  auto with_queue(Use&& use) {
    const std::scoped_lock lock(mutex_);
    return use(*queue_);
  }
  /// Starts or stops timing each command, and gives those that were timed.
  std::vector<TimedWork> set_timed(bool timed);
  /// Refuses to wait within a capture.
  void require_running() const;
  /// Never waits or throws, so it may say no a little longer than it must.
  bool has_passed(u64 ticket) noexcept;
  /// Waits, and leaves errors for `synchronize`.
  void wait_until(u64 ticket);
  /// For destructors: waits for all the work, and throws nothing.
  void wait_quietly() noexcept;

  /// Made when a kernel first needs them.
  const ReportBuffers& reports();

  Context& context;
  const int index;
  bool is_adopted = false;        // the queue is the application's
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
  std::unique_lock<std::mutex> begin(const Work& work);
  void wait_and_report();
  u64 last_ticket();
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
  std::optional<std::vector<TimedWork>> timed_;
};

}  // namespace kiln::detail
