#include "races.hpp"

#include <functional>

namespace kiln::interpreter {
namespace {

/// For two accesses of which neither is a plain write.
bool conflict(AccessKind a, AccessKind b, bool in_one_group) {
  using enum AccessKind;
  const auto writes = [](AccessKind kind) { return kind == atomic_write || kind == group_atomic_write; };
  const auto is_atomic = [&](AccessKind kind) { return kind >= group_atomic_read ? in_one_group : kind != read; };
  return (writes(a) || writes(b)) && !(is_atomic(a) && is_atomic(b));
}

bool covers(const std::vector<u32>& a, const std::vector<u32>& b) {
  return a.size() >= b.size() && std::equal(b.begin(), b.end(), a.begin(), std::less_equal{});
}

}  // namespace

std::vector<u32>& Clock::Row::edit(std::size_t size) {
  if (times.use_count() > 1) times = std::make_shared<std::vector<u32>>(*times);
  if (times->size() < size) times->resize(size);
  return *times;
}

void Clock::advance(u32 group, u32 first_actor, u32 actors, u32 time) {
  auto row = std::ranges::lower_bound(rows_, group, {}, &Row::group);
  if (row == rows_.end() || row->group != group) row = rows_.insert(row, {group, std::make_shared<std::vector<u32>>()});
  std::vector<u32>& times = row->edit(first_actor + actors);
  for (u32 actor = first_actor; actor < first_actor + actors; ++actor) times[actor] = std::max(times[actor], time);
}

void Clock::join(const Clock& other) {
  auto row = rows_.begin();
  for (const Row& theirs : other.rows_) {
    while (row != rows_.end() && row->group < theirs.group) ++row;
    if (row == rows_.end() || row->group != theirs.group) {
      row = rows_.insert(row, theirs);
    } else if (row->times == theirs.times) {
      continue;
    } else if (covers(*theirs.times, *row->times)) {
      row->times = theirs.times;
    } else if (!covers(*row->times, *theirs.times)) {
      std::vector<u32>& times = row->edit(theirs.times->size());
      std::transform(theirs.times->begin(), theirs.times->end(), times.begin(), times.begin(), std::ranges::max);
    }
  }
}

u32 History::add(const Event& event) {
  if (events_.size() == max_events) return 0;
  events_.push_back(event);
  return static_cast<u32>(events_.size() - 1);
}

Access History::share(Cell& cell, const Accessor& by) const {
  for (const Access earlier : {cell.oldest, cell.newest}) {
    const Event& event = events_[earlier.event];
    if (earlier && conflict(event.kind, by.kind, event.group == by.group) && !is_ordered(earlier, by)) return earlier;
  }
  // The oldest stays for as long as it says something that the new access does not.
  const Event& oldest = events_[cell.oldest.event];
  const bool is_same_actor =
      oldest.group == by.group && actor_of(cell.oldest) == actor_of(by.access) && oldest.time != Event::unfinished;
  const bool is_implied = oldest.kind == by.kind && (is_same_actor || is_ordered(cell.oldest, by));
  if (by.access) (is_implied ? cell.oldest : cell.newest) = by.access;
  return {};
}

}  // namespace kiln::interpreter
