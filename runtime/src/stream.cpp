#include "stream.hpp"

#include <utility>

#include "context.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln::detail {

void Stream::open(std::unique_ptr<Queue> queue, bool adopted) {
  const std::scoped_lock lock(mutex_);
  is_adopted = adopted;
  queue_ = std::move(queue);
}

void Stream::close() noexcept {
  try {
    wait_and_report();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kiln: a stream ended with an error that nothing waited for: %s\n", error.what());
  }
  const std::scoped_lock lock(mutex_);
  passed_ = submitted_;
  probe_ = {};
  queue_.reset();
}

std::unique_lock<std::mutex> Stream::begin(const Work& work) {
  context.require_own_process();
  for (const Access& access : work.accesses) {
    if (!(*access.block)->is_private_to(*this)) order_after_others(access);
  }
  std::unique_lock lock(mutex_);
  ++submitted_;
  for (const Access& access : work.accesses) (*access.block)->note_use(*this, submitted_, access.writes);
  launches.store(launches.load(std::memory_order_relaxed) + work.launches, std::memory_order_relaxed);
  return lock;
}

void Stream::touch(const std::shared_ptr<Block>& block, bool writes) {
  const Access access{&block, writes};
  submit({"", {&access, 1}}, [](Queue& /*queue*/) {});
}

void Stream::copy(const std::shared_ptr<Block>& from, i64 from_offset, const std::shared_ptr<Block>& to, i64 to_offset,
                  i64 bytes) {
  const std::array<Access, 2> accesses{{{&from, false}, {&to, true}}};
  submit({"copy", accesses}, [&](Queue& queue) {
    queue.copy({from->memory.get(), from_offset, bytes}, {to->memory.get(), to_offset, bytes});
  });
}

void Stream::require_running() const {
  LaunchLog::note_command();
  context.require_own_process();
  if (Capture::active(context) == nullptr) return;
  fail(ErrorKind::invalid_argument, "cannot wait, read or use events while capturing: the work has not run");
}

void Stream::synchronize() {
  require_running();
  wait_and_report();
  context.foreign.release_idle();
}

bool Stream::poll() {
  require_running();
  throw_if_faulted();
  if (!has_passed(last_ticket())) return false;
  synchronize();
  return true;
}

void Stream::throw_if_faulted() {
  if (with_queue([&](Queue& /*queue*/) { return held_ || (reports_ && reports_->has_fault()); })) synchronize();
}

std::vector<TimedWork> Stream::set_timed(bool timed) {
  const std::scoped_lock lock(mutex_);
  std::vector<TimedWork> done = std::move(timed_).value_or(std::vector<TimedWork>{});
  timed_ = timed ? std::optional(std::vector<TimedWork>{}) : std::nullopt;
  return done;
}

void Stream::wait_and_report() {
  const std::scoped_lock lock(mutex_);
  run_holding_faults([&] { queue_->synchronize(); });
  note_passed(submitted_);
  const std::optional<Error> held = std::exchange(held_, std::nullopt);
  const std::optional<Error> reported = reports_ ? reports_->drain(context.report_sources, *queue_) : std::nullopt;
  if (reported || held) throw Error(reported ? *reported : *held);
}

std::shared_ptr<Marker> Stream::mark(Timing timing) {
  require_running();
  const std::scoped_lock lock(mutex_);
  return queue_->mark(timing);
}

bool Stream::has_passed(u64 ticket) noexcept {
  if (passed_ >= ticket) return true;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || context.is_inherited()) return false;
  try {
    // A probe stays until it is reached: a newer one in its place could keep running ahead of the device.
    while (passed_ < ticket) {
      if (!probe_.marker) probe_ = {queue_->mark(Timing::off), submitted_};
      if (!probe_.marker->is_reached()) return false;
      note_passed(std::exchange(probe_, {}).ticket);
    }
    return true;
  } catch (const Error& error) {
    return error.kind() == ErrorKind::device;  // a failed device runs nothing more, and says so at the next wait
  }
}

void Stream::wait_until(u64 ticket) {
  const Mark mark = mark_after(ticket);
  if (!mark.marker) return;
  mark.marker->wait();
  note_passed(mark.ticket);
}

void Stream::wait_quietly() noexcept {
  try {
    if (!context.is_inherited()) wait_until(last_ticket());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A failed device runs nothing more, and says so at the next wait.
  }
}

u64 Stream::last_ticket() {
  const std::scoped_lock lock(mutex_);
  return submitted_;
}

const ReportBuffers& Stream::reports() {
  if (!has_reports_.load(std::memory_order_acquire)) {
    const std::scoped_lock lock(mutex_);
    if (!reports_) reports_ = std::make_unique<ReportBuffers>(*context.device, *queue_);
    has_reports_.store(true, std::memory_order_release);
  }
  return *reports_;
}

bool Stream::hold(const Error& error) {
  const ErrorKind kind = error.kind();
  if (kind != ErrorKind::hazard && kind != ErrorKind::out_of_bounds && kind != ErrorKind::assertion) return false;
  if (!held_) held_ = error;
  return true;
}

void Stream::order_after_others(const Access& access) {
  for (const auto [other, ticket] : (*access.block)->conflicts(access.writes, this)) {
    std::unique_lock lock(mutex_);
    if (std::ssize(awaited_) <= other->index) awaited_.resize(other->index + 1);
    if (awaited_[other->index] >= ticket) continue;
    lock.unlock();
    const Mark mark = other->mark_after(ticket);
    lock.lock();
    if (mark.marker) queue_->wait_for(*mark.marker);
    awaited_[other->index] = std::max(awaited_[other->index], mark.ticket);
  }
}

Stream::Mark Stream::mark_after(u64 ticket) {
  if (passed_ >= ticket) return {nullptr, ticket};
  const std::scoped_lock lock(mutex_);
  if (passed_ >= ticket) return {nullptr, ticket};
  return probe_.ticket >= ticket ? probe_ : Mark{queue_->mark(Timing::off), submitted_};
}

void Stream::note_passed(u64 ticket) {
  u64 known = passed_;
  while (known < ticket && !passed_.compare_exchange_weak(known, ticket)) {
  }
}

}  // namespace kiln::detail
