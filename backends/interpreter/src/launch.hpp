// One launch, and the state that its subgroups share.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>

#include "memory.hpp"
#include "program.hpp"

namespace kiln::interpreter {

class Subgroup;
struct Cluster;

struct Barrier {
  int arrivals = 0;  // that the phase still waits for
  i64 bytes = 0;     // likewise; below 0 while loads are ahead of the `barrier_expect` for them
  u32 phase = 0;
  Clock gathered;  // what this phase will release
  Clock released;  // what the last one did
};

struct Delivery {
  const Step* step;
  u32 time;
};

class Launch {
 public:
  Launch(const Program& program, const Dispatch& dispatch);

  /// Throws at the first hazard.
  void run();

  std::array<i64, 3> coordinates(u32 group) const;
  std::string describe(u32 group) const;
  u32 matrix_unit_actor(u32 thread) const;
  u32 barrier_actor(u32 barrier) const;

  const Program& program;
  const Dispatch& dispatch;
  std::vector<Array> buffers;  // by the index in `Program::arrays`
  History history;
  /// What an acquire of an element gets, by its address and the one group that it was released to, or `every_group`.
  std::map<std::pair<const std::byte*, u32>, Clock> releases;
  static constexpr u32 every_group = ~u32{0};
  /// An uninitialised value that has only been stored. The kernel goes on, because the cause is often a write that
  /// comes too late, and the race says more.
  std::optional<Error> deferred;
  u64 changes = 0;  // counts whatever could end another subgroup's wait
  u64 polls = 0;    // counts atomics, with which a loop may be waiting

 private:
  void find_buffers();
  void watch_written_buffers();
  [[noreturn]] void report_deadlock(std::span<Cluster* const> clusters) const;

  std::vector<Zeroed<Cell>> cells_;
};

struct Group {
  Group(Launch& launch, Cluster& cluster, int rank);
  Group(const Group&) = delete;
  ~Group();

  void start(u32 group);
  bool has_ended() const;

  Launch& launch;
  Cluster& cluster;
  const int rank;
  u32 id = 0;  // its place in the grid, counted as one row
  std::vector<std::byte> shared, shared_defined;
  std::vector<Cell> shared_cells;
  std::vector<Barrier> barriers;
  std::vector<u32> async_fences;  // by thread, the time of its last `fence_async`
  /// The first value seen by an `assume_uniform`, by its step and the rounds of the loops around it.
  std::map<std::vector<u64>, std::vector<u64>> assumed_values;
  /// The latest tile load, or arrival from another group, by the group and the actor. The group must wait for each.
  std::map<std::pair<u32, u32>, Delivery> deliveries;
  std::vector<std::unique_ptr<Subgroup>> subgroups;
};

struct Cluster {
  explicit Cluster(Launch& launch);

  std::deque<Group> groups;
  std::vector<Subgroup*> subgroups;
};

}  // namespace kiln::interpreter
