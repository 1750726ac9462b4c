#include "stream.hpp"

#include <fmt/format.h>

#include <utility>

#include "context.hpp"

namespace kiln::detail {

void Stream::open(std::unique_ptr<Queue> queue) {
  const std::scoped_lock lock(mutex_);
  queue_ = std::move(queue);
}

void Stream::close() noexcept {
  try {
    synchronize();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kiln: a stream ended with an error that nothing waited for: %s\n", error.what());
  }
  const std::scoped_lock lock(mutex_);
  passed_ = submitted_;
  probe_ = {};
  queue_.reset();
}

void Stream::copy(const std::shared_ptr<Block>& from, i64 from_offset, const std::shared_ptr<Block>& to, i64 to_offset,
                  i64 bytes) {
  submit(std::array<Access, 2>{{{&from, false}, {&to, true}}}, [&](Queue& queue) {
    queue.copy({from->memory.get(), from_offset, bytes}, {to->memory.get(), to_offset, bytes});
  });
}

void Stream::synchronize() {
  const std::scoped_lock lock(mutex_);
  run_holding_faults([&] { queue_->synchronize(); });
  note_passed(submitted_);
  const std::optional<Error> held = std::exchange(held_, std::nullopt);
  const std::optional<Error> reported = reports_ ? reports_->drain(context.report_sources, *queue_) : std::nullopt;
  if (reported || held) throw Error(reported ? *reported : *held);
}

std::shared_ptr<Marker> Stream::mark(Timing timing) {
  const std::scoped_lock lock(mutex_);
  return queue_->mark(timing);
}

bool Stream::has_passed(u64 ticket) {
  if (passed_ >= ticket) return true;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  // A probe stays until it is reached: a newer one in its place could keep running ahead of the device.
  while (passed_ < ticket) {
    if (!probe_.marker) probe_ = {queue_->mark(Timing::off), submitted_};
    if (!probe_.marker->is_reached()) return false;
    note_passed(std::exchange(probe_, {}).ticket);
  }
  return true;
}

void Stream::wait_until(u64 ticket) {
  const Mark mark = mark_after(ticket);
  if (!mark.marker) return;
  mark.marker->wait();
  note_passed(mark.ticket);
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
