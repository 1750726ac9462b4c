// Finds data races with vector clocks.
//
// An actor is a thread, or something that works beside the threads: the matrix unit of 128 of them, or the tile loads
// that count at one barrier. Each has a time of its own. An access happens before a thread's next one if the thread's
// clock has reached the access's time for its actor. Memory remembers, for each element, the last write and two of the
// accesses since, so a race that is reported is real, and one among three or more readers can be missed.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "kiln/ir/dtype.hpp"

namespace kiln::interpreter {

/// For each actor, the time up to which its accesses are ordered before whoever holds the clock.
class Clock {
 public:
  u32 time(u32 group, u32 actor) const {
    const auto row = std::ranges::lower_bound(rows_, group, {}, &Row::group);
    return row != rows_.end() && row->group == group && actor < row->times->size() ? (*row->times)[actor] : 0;
  }
  bool empty() const { return rows_.empty(); }

  void advance(u32 group, u32 first_actor, u32 actors, u32 time);
  void join(const Clock& other);

 private:
  /// Copies of a clock share their rows until they change them.
  struct Row {
    u32 group;
    std::shared_ptr<std::vector<u32>> times;

    std::vector<u32>& edit(std::size_t size);
  };
  std::vector<Row> rows_;  // by group
};

/// The `group_` kinds are atomic only with respect to their own group.
enum class AccessKind : u8 { read, write, atomic_read, atomic_write, group_atomic_read, group_atomic_write };

/// What the accesses of one instruction, by neighbouring actors at one time, have in common.
struct Event {
  static constexpr u32 unfinished = ~u32{0};

  u32 group;
  u32 first_actor;
  u32 time;
  u32 step : 24;
  AccessKind kind : 8;
};

/// An event, and which of its actors. Event 0 stands for no access.
struct Access {
  u32 event : 26 = 0;
  u32 actor : 6 = 0;

  explicit operator bool() const { return event != 0; }
  friend bool operator==(Access a, Access b) { return std::bit_cast<u32>(a) == std::bit_cast<u32>(b); }
};

/// What is remembered of an element. All zeros is an element that nothing has touched.
struct Cell {
  Access write;
  Access oldest, newest;  // reads and atomics since the write
};

/// An access that is being made, and the thread that makes or starts it.
struct Accessor {
  Access access;
  AccessKind kind;
  u32 group;
  u32 thread;
  const Clock* known;
};

class History {
 public:
  /// Past this many events in a launch, accesses are still checked, but no longer remembered.
  static constexpr u32 max_events = 1 << 24;

  u32 add(const Event& event);
  Event& operator[](u32 event) { return events_[event]; }
  u32 actor_of(Access access) const { return events_[access.event].first_actor + access.actor; }

  /// Notes the access, and returns an earlier one that races with it, if any.
  Access touch(Cell& cell, const Accessor& by) const {
    if (cell.write && !is_ordered(cell.write, by)) return cell.write;
    if (by.kind == AccessKind::write) {
      if (cell.oldest && !is_ordered(cell.oldest, by)) return cell.oldest;
      if (cell.newest && !is_ordered(cell.newest, by)) return cell.newest;
      cell = {by.access};
      return {};
    }
    if (!cell.oldest) cell.oldest = by.access;
    return cell.oldest == by.access ? Access{} : share(cell, by);
  }

 private:
  bool is_ordered(Access earlier, const Accessor& by) const {
    const Event& event = events_[earlier.event];
    const u32 actor = event.first_actor + earlier.actor;
    if (event.group == by.group && actor == by.thread) return event.time != Event::unfinished;
    return event.time <= by.known->time(event.group, actor);
  }
  Access share(Cell& cell, const Accessor& by) const;

  std::vector<Event> events_{Event{}};
};

}  // namespace kiln::interpreter
