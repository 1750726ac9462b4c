// The ops that order accesses: each passes clocks from the threads that release to those that acquire.

#include "subgroup.hpp"

namespace kiln::interpreter {
namespace {

using ir::Attribute;
using ir::MemoryOrder;
using ir::MemoryScope;
using ir::Op;

bool acquires(MemoryOrder order) { return order != MemoryOrder::relaxed && order != MemoryOrder::release; }
bool releases(MemoryOrder order) { return order != MemoryOrder::relaxed && order != MemoryOrder::acquire; }

}  // namespace

Subgroup::ThreadState& Subgroup::state(int thread) {
  states_.resize(width_);
  return states_[thread];
}

void Subgroup::release(u64 threads, Clock& into) {
  const Clock* last = nullptr;
  for (const int thread : Threads{threads}) {
    if (known_[thread].get() != last) into.join(*(last = known_[thread].get()));
  }
  if (threads == all_threads_) {
    into.advance(group_.id, first_thread_, std::popcount(threads), time_);
  } else {
    for (const int thread : Threads{threads}) into.advance(group_.id, first_thread_ + thread, 1, time_);
  }
  ++time_;
}

void Subgroup::acquire(u64 threads, const Clock& from) {
  if (from.empty()) return;
  SharedClock before, after;
  for (const int thread : Threads{threads}) {
    if (known_[thread] != before) {
      before = known_[thread];
      Clock joined = *before;
      joined.join(from);
      after = std::make_shared<const Clock>(std::move(joined));
    }
    known_[thread] = after;
  }
}

/// Every atomic that writes also reads, so it carries on what was released at its element before.
void Subgroup::order_atomic(const Step& step, int thread, const std::byte* element, bool writes) {
  const auto order = step.attribute<MemoryOrder>(Attribute::order);
  for (const u32 audience : {group_.id, Launch::every_group}) {
    const auto found = launch_.releases.find({element, audience});
    if (found == launch_.releases.end()) continue;
    acquires(order) ? acquire(u64{1} << thread, found->second) : state(thread).observed.join(found->second);
  }
  if (!writes) return;

  const auto released_to = [&](MemoryScope scope) -> Clock& {
    return launch_.releases[{element, scope == MemoryScope::group ? group_.id : Launch::every_group}];
  };
  if (releases(order)) {
    release(u64{1} << thread, released_to(step.attribute<MemoryScope>(Attribute::scope)));
  } else if (!states_.empty() && !states_[thread].fenced.empty()) {
    released_to(states_[thread].fence_scope).join(states_[thread].fenced);
  }
}

void Subgroup::fence(const Step& step) {
  const auto order = step.attribute<MemoryOrder>(Attribute::order);
  for (const int thread : Threads{active_}) {
    ThreadState& own = state(thread);
    if (acquires(order)) acquire(u64{1} << thread, std::exchange(own.observed, {}));
    if (!releases(order)) continue;
    release(u64{1} << thread, own.fenced);
    own.fence_scope = std::max(own.fence_scope, step.attribute<MemoryScope>(Attribute::scope));
  }
}

/// Returns true once all of `subgroups` have reached this step.
bool Subgroup::meet(const Step& step, std::span<Subgroup* const> subgroups, bool orders_accesses) {
  if (meeting_ == Meeting::none) {
    require_whole(step);
    meeting_ = Meeting::waiting;
    const auto is_here = [&](const Subgroup* other) {
      return other == this || (other->meeting_ == Meeting::waiting && other->current_step() == &step);
    };
    if (!std::all_of(subgroups.rbegin(), subgroups.rend(), is_here)) return false;

    const auto all = std::make_shared<Clock>();
    for (Subgroup* subgroup : subgroups) {
      subgroup->meeting_ = Meeting::over;
      if (!orders_accesses) continue;
      subgroup->release(subgroup->all_threads_, *all);
      std::ranges::fill(subgroup->known_, all);
    }
  }
  if (meeting_ == Meeting::waiting) return false;
  meeting_ = Meeting::none;
  return true;
}

std::span<Subgroup* const> Subgroup::subgroups_of(i64 first_thread, i64 threads) const {
  const auto in_group = std::span(group_.cluster.subgroups).subspan(group_.rank * group_.subgroups.size());
  return in_group.subspan(first_thread / program_.subgroup_size, ceil_div(threads, program_.subgroup_size));
}

bool Subgroup::synchronize(const Step& step) {
  if (step.op == Op::sync_cluster) return meet(step, group_.cluster.subgroups, true);
  if (step.op == Op::sync_subgroup) return meet(step, subgroups_of(first_thread_, 1), true);
  if (!step.in_role) return meet(step, subgroups_of(0, program_.function.group_size()), true);
  const Step& role = program_.steps[step.partner];
  return meet(step, subgroups_of(role.attribute(Attribute::first), role.attribute(Attribute::count)), true);
}

/// The barrier that a step's operands name, from `operand` on.
u32 Subgroup::barrier_number(const Step& step, int operand, int thread) const {
  require_defined(step, step.operands[operand + 1], u64{1} << thread, "picks a barrier");
  const i64 index = integer(step.operands[operand + 1], thread);
  const i64 count = program_.function[step.instruction->operands[operand]].attribute(Attribute::count);
  if (index < 0 || index >= count) {
    report(step, thread, fmt::format("barrier index {} is out of bounds for size {}", index, count),
           ErrorKind::out_of_bounds);
  }
  return step.operands[operand].place + index;
}

Group& Subgroup::live_group(const Step& step, int thread, i64 rank) const {
  std::deque<Group>& groups = group_.cluster.groups;
  if (rank < 0 || rank >= std::ssize(groups)) {
    report(step, thread, fmt::format("rank {} is out of bounds for a cluster of {}", rank, groups.size()),
           ErrorKind::out_of_bounds);
  }
  if (rank != group_.rank && groups[rank].has_ended()) {
    report(step, thread,
           fmt::format("{} reaches {}, which has ended; a sync_cluster before the end would keep it", step.op,
                       launch_.describe(groups[rank].id)));
  }
  return groups[rank];
}

void Subgroup::end_phase_if_complete(Group& group, u32 number) {
  Barrier& barrier = group.barriers[number];
  if (barrier.arrivals != 0 || barrier.bytes != 0) return;
  barrier.arrivals = program_.barrier_arrivals[number];
  barrier.released = barrier.gathered;
  ++barrier.phase;
  ++launch_.changes;
}

void Subgroup::arrive(const Step& step) {
  require_defined(step, step.operands.back(), active_, "is an operand of a barrier op");
  for (const int thread : Threads{active_}) {
    const i64 last_operand = integer(step.operands.back(), thread);
    Group& group = step.op == Op::barrier_arrive_at ? live_group(step, thread, last_operand) : group_;
    const u32 number = barrier_number(step, 0, thread);
    Barrier& barrier = group.barriers[number];
    if (barrier.arrivals == 0) {
      report(step, thread,
             fmt::format("too many arrivals at a barrier: its phase has had all {}, and still waits for {} bytes",
                         program_.barrier_arrivals[number], barrier.bytes));
    }
    if (&group != &group_) group.deliveries[{group_.id, first_thread_ + thread}] = {&step, time_};
    release(u64{1} << thread, barrier.gathered);
    --barrier.arrivals;
    if (step.op == Op::barrier_expect) barrier.bytes += last_operand;
    end_phase_if_complete(group, number);
  }
}

bool Subgroup::wait_at_barrier(const Step& step) {
  require_defined(step, step.operands[2], active_, "is the parity of a wait");
  std::map<u32, u64> waiters;
  for (const int thread : Threads{active_}) {
    const u32 number = barrier_number(step, 0, thread);
    if (((group_.barriers[number].phase ^ integer(step.operands[2], thread)) & 1) == 0) return false;
    waiters[number] |= u64{1} << thread;
  }
  for (const auto& [number, threads] : waiters) acquire(threads, group_.barriers[number].released);
  return true;
}

}  // namespace kiln::interpreter
