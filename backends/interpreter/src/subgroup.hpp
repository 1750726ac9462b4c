// A subgroup's threads run in lockstep under a mask, until they must wait for another subgroup. The ops are in
// control.cpp, values.cpp, accesses.cpp, synchronization.cpp, copies.cpp and matrices.cpp.
//
// An uninitialised read is not yet a fault: every register has a second plane that says which of its bits are
// undefined, and the report comes when such a bit steers the kernel or leaves it.
#pragma once

#include <optional>

#include "launch.hpp"

namespace kiln::interpreter {

inline constexpr int role_mma_threads = 128;
/// The one use of an uninitialised value after which a kernel can go on.
inline constexpr std::string_view stored_to_tensor = "is stored to a tensor";

/// Some of a subgroup's threads, as a range of their numbers within it.
struct Threads {
  u64 mask;

  Threads begin() const { return *this; }
  Threads end() const { return {0}; }
  int operator*() const { return std::countr_zero(mask); }
  void operator++() { mask &= mask - 1; }
  friend bool operator==(Threads, Threads) = default;
};

/// "file:line".
std::string describe(Site site);

class Subgroup {
 public:
  Subgroup(Group& group, int first_thread);

  void start();
  /// Runs until it ends or waits. Returns false if it has made no progress.
  bool run();

  bool has_ended() const { return next_ == program_.steps.size(); }
  /// Null once it has ended.
  const Step* current_step() const { return has_ended() ? nullptr : &program_.steps[next_]; }
  std::string describe_wait() const;

 private:
  enum class Plane : bool { bits, undefined };
  using SharedClock = std::shared_ptr<const Clock>;

  /// An open scope. Threads that are not active are in one of the masks of one frame, or have exited.
  struct Frame {
    bool is_loop;
    u64 waiting = 0;  // for the second arm, or the next round
    u64 done = 0;
    u64 round = 0;
    u64 polls = 0;  // the launch's count when the round began
  };

  /// A thread's asynchronous work, as events that are unfinished until a wait covers them.
  struct Batches {
    std::vector<u32> open;
    std::vector<std::vector<u32>> committed;
  };

  /// What few kernels need, and only they pay for.
  struct ThreadState {
    Clock fenced;  // what the last release fence lets relaxed atomics release
    ir::MemoryScope fence_scope = ir::MemoryScope::group;
    Clock observed;  // what relaxed atomics have seen, for the next acquire fence
    Batches copies, tile_stores;
  };

  struct Flight {
    const Step* product;
    u32 batch;
  };

  // control.cpp
  bool execute(const Step& step);
  void enter(const Step& step);
  bool leave(const Step& step);
  void jump(const Step& step);
  u64 count_on(const Step& step);
  void finish();
  void note_poll();
  void check_fact(const Step& step) const;
  Error error(const Step& step, int thread, std::string_view cause, ErrorKind kind = ErrorKind::hazard) const;
  [[noreturn]] void report(const Step& step, int thread, std::string_view cause,
                           ErrorKind kind = ErrorKind::hazard) const;

  // values.cpp
  u64* write(Register to, Plane plane = Plane::bits) { return &planes_[static_cast<int>(plane)][to.place * width_]; }
  const u64* read(Register from) const { return &planes_[0][from.place * width_]; }
  const u64* read(Register from, Plane plane) const;
  i64 integer(Register from, int thread) const { return Scalar(from.dtype, read(from)[thread]).integer(); }
  /// The step that read the uninitialised memory behind a register's undefined bits; null if it has none.
  const Step*& origin(Register of) { return origins_[of.place]; }
  const Step* origin(Register of) const { return origins_[of.place]; }
  const Step* origin_of_operands(const Step& step) const;
  void set_undefined(Register to, int index, u64 bits, const Step* cause);
  u64 threads_where(Register condition) const;
  void require_defined(const Step& step, Register value, u64 threads, std::string_view use) const;
  void report_undefined(const Step& step, int thread, const Step& read, std::string_view use) const;
  void require_whole(const Step& step) const;
  i64 agreed_integer(const Step& step, int operand) const;
  void fill(Register to, u64 bits);
  void produce(const Step& step);
  void compute_lanes(const Step& step);
  void check_promises(const Step& step) const;
  void move(const Step& step);
  void move(const Step& step, Plane plane);
  void check_uniform(const Step& step);

  // accesses.cpp
  Array array(Register which, Group& group) const;
  Array array(Register which) const { return array(which, group_); }
  u32 event(const Step& step, AccessKind kind);
  u32 add_event(const Step& step, AccessKind kind, u32 group, u32 actor, u32 time);
  Accessor accessor(int thread, AccessKind kind, Access access) const {
    return {access, kind, group_.id, static_cast<u32>(first_thread_ + thread), known_[thread].get()};
  }
  Accessor own_access(int thread, AccessKind kind, u32 event) const {
    return accessor(thread, kind, {event, event == 0 ? 0 : static_cast<u32>(thread)});
  }
  /// Checks the bounds of `count` elements, and looks for races on them.
  void touch(const Step& step, const Array& array, i64 offset, int count, const Accessor& by);
  [[noreturn]] void report_race(const Step& step, const Array& array, i64 offset, const Accessor& by, Access earlier);
  void require_aligned(const Step& step, int thread, const Array& array, i64 offset, i64 alignment) const;
  template <class F>
  void each_lane(const Step& step, const Array& array, int lanes, int mask_operand, AccessKind kind, F access);
  void load(const Step& step);
  void store(const Step& step);
  void load_element(const Step& step, const Array& from, i64 offset, int index);
  void store_element(const Step& step, const Array& to, i64 offset, Register value, int index);
  void atomic(const Step& step);
  void clear_local(const Step& step);

  // synchronization.cpp
  ThreadState& state(int thread);
  void release(u64 threads, Clock& into);
  void acquire(u64 threads, const Clock& from);
  void order_atomic(const Step& step, int thread, const std::byte* element, bool writes);
  void fence(const Step& step);
  bool meet(const Step& step, std::span<Subgroup* const> subgroups, bool orders_accesses);
  std::span<Subgroup* const> subgroups_of(i64 first_thread, i64 threads) const;
  bool synchronize(const Step& step);
  u32 barrier_number(const Step& step, int operand, int thread) const;
  Group& live_group(const Step& step, int thread, i64 rank) const;
  void end_phase_if_complete(Group& group, u32 barrier);
  void arrive(const Step& step);
  bool wait_at_barrier(const Step& step);

  // copies.cpp
  void async_copy(const Step& step);
  void update_batches(const Step& step, Batches ThreadState::* which);
  void require_fenced(const Step& step, int thread, const Array& tile, i64 offset, int count);
  template <class F>
  void each_chunk(const Step& step, int thread, const Array& tile, F copy);
  void tile_load(const Step& step, int thread);
  void tile_store(const Step& step, int thread);

  // matrices.cpp
  void transfer_fragment(const Step& step);
  void index_fragment(const Step& step);
  template <class T>
  void multiply_fragments(const Step& step);
  template <class T>
  void multiply_tiles(const Step& step);
  void multiply(const Step& step);
  bool update_products(const Step& step);
  void require_landed(const Step& step) const;

  Group& group_;
  Launch& launch_;
  const Program& program_;
  const int first_thread_;
  const int width_;
  const u64 all_threads_;

  u32 next_ = 0;
  u64 active_ = 0;
  std::vector<Frame> frames_;
  std::array<Zeroed<u64>, 2> planes_;  // lane l of thread t is at (place + l) * width + t
  std::vector<const Step*> origins_;
  Zeroed<std::byte> local_, local_defined_;

  u32 time_ = 1;
  std::vector<SharedClock> known_;  // by thread
  std::vector<u32> events_;         // by step, the latest
  std::vector<ThreadState> states_;
  enum class Meeting : u8 { none, waiting, over } meeting_ = Meeting::none;

  bool is_spinning_ = false;  // whether a loop that polls has gone round with no change to memory or to the registers
  u64 changes_at_poll_ = 0;
  std::vector<u64> state_at_poll_;

  const Step* open_batch_ = nullptr;  // the `role_mma_begin`
  u32 committed_products_ = 0;
  std::vector<Flight> flights_;
};

/// Where element `offset` of a shared array lies, with a swizzle of that many bytes.
inline i64 swizzled(const Array& tile, i64 offset, i64 swizzle) {
  const i64 byte = offset * tile.element_bytes;
  return swizzle == 0 ? offset : (byte ^ (byte >> 7 & (swizzle / 16 - 1)) << 4) / tile.element_bytes;
}

}  // namespace kiln::interpreter
