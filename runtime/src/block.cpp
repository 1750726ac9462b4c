#include "block.hpp"

#include <algorithm>

#include "stream.hpp"

namespace kiln::detail {

void Block::note_use(Stream& stream, u64 ticket, bool writes) {
  if (&stream == home_) {
    last_use_.store(ticket, std::memory_order_relaxed);
    if (writes) last_write_.store(ticket, std::memory_order_relaxed);
    return;
  }
  const std::scoped_lock lock(mutex_);
  auto visit = std::ranges::find(visits_, &stream, &Visit::stream);
  if (visit == visits_.end()) visit = visits_.insert(visit, {&stream, 0, 0});
  visit->last_use = ticket;
  if (writes) visit->last_write = ticket;
  has_visitors_.store(true, std::memory_order_release);
}

std::vector<Point> Block::conflicts(bool writes, const Stream* except) const {
  std::vector<Point> points;
  const auto add = [&](const Visit& visit) {
    const u64 ticket = writes ? visit.last_use : visit.last_write;
    if (visit.stream != except && ticket != 0) points.push_back({visit.stream, ticket});
  };
  add({home_, last_use_, last_write_});
  const std::scoped_lock lock(mutex_);
  std::ranges::for_each(visits_, add);
  return points;
}

bool Block::is_idle(const Stream* except) const {
  if (except != nullptr && is_private_to(*except)) return true;
  return std::ranges::all_of(conflicts(true, except), [](Point use) { return use.stream->has_passed(use.ticket); });
}

void Block::wait_until_idle() const {
  for (const Point use : conflicts(true)) use.stream->wait_until(use.ticket);
}

void Block::move_to(Stream& stream) {
  if (is_private_to(stream)) return;
  if (home_ != &stream) {
    const auto visit = std::ranges::find(visits_, &stream, &Visit::stream);
    last_use_ = visit != visits_.end() ? visit->last_use : 0;
    last_write_ = visit != visits_.end() ? visit->last_write : 0;
    home_ = &stream;
  }
  visits_.clear();
  has_visitors_ = false;
}

}  // namespace kiln::detail
