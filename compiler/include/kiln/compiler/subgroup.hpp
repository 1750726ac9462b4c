// Ops across the threads of a subgroup. All of its threads must reach them together, and the group must be made of
// whole subgroups. Each takes scalars and vectors of any type that its arithmetic takes.
//
//   Val total = subgroup_sum(x[i]);
//   when(subgroup_elect(), [&] { atomic_add(sum[0], total); });
#pragma once

#include "kiln/compiler/operators.hpp"

namespace kiln {

int subgroup_size(Site site = Site::here());
/// The subgroup's place in its group.
Val<i64> subgroup_id(Site site = Site::here());
/// The thread's place in its subgroup.
Val<i64> subgroup_local_id(Site site = Site::here());

void sync_subgroup(Site site = Site::here());

/// True in the subgroup's first thread alone.
Val<bool> subgroup_elect(Site site = Site::here());
/// Bit i is the vote of thread i.
Val<u64> subgroup_ballot(const Operand& vote);
Val<bool> subgroup_any(const Operand& vote);
Val<bool> subgroup_all(const Operand& vote);

enum class Scan : bool { inclusive, exclusive };

namespace detail {

enum class Partner { at, exclusive_or, below, above };
Handle shuffle(const Operand& value, Partner partner, const Operand& amount);
Handle subgroup_reduce(ir::Op op, const Operand& value, int width);
Handle subgroup_scan(ir::Op op, const Operand& value, Scan scan);

}  // namespace detail

/// The value of thread `thread`, counted modulo the subgroup's size.
template <DeviceValue V>
ValOf<V> shuffle(const V& value, const Operand& thread) {
  return ValOf<V>(detail::shuffle({value, thread.site}, detail::Partner::at, thread));
}
template <DeviceValue V>
ValOf<V> shuffle_xor(const V& value, const Operand& mask) {
  return ValOf<V>(detail::shuffle({value, mask.site}, detail::Partner::exclusive_or, mask));
}
/// The value of the thread `delta` places lower, or the thread's own if there is none.
template <DeviceValue V>
ValOf<V> shuffle_up(const V& value, const Operand& delta) {
  return ValOf<V>(detail::shuffle({value, delta.site}, detail::Partner::below, delta));
}
/// The value of the thread `delta` places higher, or the thread's own if there is none.
template <DeviceValue V>
ValOf<V> shuffle_down(const V& value, const Operand& delta) {
  return ValOf<V>(detail::shuffle({value, delta.site}, detail::Partner::above, delta));
}
/// One thread's value, for all.
template <DeviceValue V>
ValOf<V> subgroup_broadcast(const V& value, const Operand& thread) {
  return shuffle(value, thread);
}

// Every thread gets the result. A `width`, a power of two, reduces each run of that many threads apart; 0 is all.
// clang-format off
template <DeviceValue V> ValOf<V> subgroup_sum(const V& v, int width = 0, Site site = Site::here()) { return ValOf<V>(detail::subgroup_reduce(ir::Op::add, {v, site}, width)); }
template <DeviceValue V> ValOf<V> subgroup_product(const V& v, int width = 0, Site site = Site::here()) { return ValOf<V>(detail::subgroup_reduce(ir::Op::mul, {v, site}, width)); }
template <DeviceValue V> ValOf<V> subgroup_min(const V& v, int width = 0, Site site = Site::here()) { return ValOf<V>(detail::subgroup_reduce(ir::Op::min, {v, site}, width)); }
template <DeviceValue V> ValOf<V> subgroup_max(const V& v, int width = 0, Site site = Site::here()) { return ValOf<V>(detail::subgroup_reduce(ir::Op::max, {v, site}, width)); }
template <DeviceValue V> ValOf<V> subgroup_and(const V& v, int width = 0, Site site = Site::here()) { return ValOf<V>(detail::subgroup_reduce(ir::Op::bit_and, {v, site}, width)); }
template <DeviceValue V> ValOf<V> subgroup_or(const V& v, int width = 0, Site site = Site::here()) { return ValOf<V>(detail::subgroup_reduce(ir::Op::bit_or, {v, site}, width)); }

template <DeviceValue V> ValOf<V> subgroup_prefix_sum(const V& v, Scan scan = Scan::inclusive, Site site = Site::here()) { return ValOf<V>(detail::subgroup_scan(ir::Op::add, {v, site}, scan)); }
template <DeviceValue V> ValOf<V> subgroup_prefix_product(const V& v, Scan scan = Scan::inclusive, Site site = Site::here()) { return ValOf<V>(detail::subgroup_scan(ir::Op::mul, {v, site}, scan)); }
template <DeviceValue V> ValOf<V> subgroup_prefix_min(const V& v, Scan scan = Scan::inclusive, Site site = Site::here()) { return ValOf<V>(detail::subgroup_scan(ir::Op::min, {v, site}, scan)); }
template <DeviceValue V> ValOf<V> subgroup_prefix_max(const V& v, Scan scan = Scan::inclusive, Site site = Site::here()) { return ValOf<V>(detail::subgroup_scan(ir::Op::max, {v, site}, scan)); }
// clang-format on

}  // namespace kiln
