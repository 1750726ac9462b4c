#include "kiln/compiler/async.hpp"

#include "kiln/compiler/math.hpp"
#include "operands.hpp"

namespace kiln {

using ir::Op;

namespace {

/// `count` elements of a contiguous view, checked where they are `wanted`.
detail::Place run_of(const AnyView& view, const Operand& start, int count, const Operand& wanted = true) {
  if (!view.is_contiguous()) At(start.site)->refuse("asynchronous ops take contiguous views; pass `storage()`");
  return view.place(start, count, wanted);
}

/// For an op that others wait on, and so cannot be skipped: a bad run is reported, and moved to the array's start.
detail::Place awaited_run(const AnyView& view, const Operand& start, int count) {
  const At at(start.site);
  detail::Place run = run_of(view, start, count);
  const ir::Instruction& array = at->function[run.array.id];
  if (array.op == Op::shared && array.attribute(ir::Attribute::count) < count) {
    at->refuse("a tile of {} elements does not fit a shared array of {}", count, array.attribute(ir::Attribute::count));
  }
  if (!at->unchecked) run.offset = select(run.inside, Val<i64>(run.offset), 0).handle();
  return run;
}

/// Records `action` so that it runs where `condition` holds, with no branch if that is known to be everywhere.
template <class F>
void where(Handle condition, F&& action) {
  if (constant_of(condition) == Scalar(true)) {
    action();
  } else {
    when(condition, action);
  }
}

Handle as_i32(const Operand& index) { return as_index(index, DType::i32).handle(); }

void append_coordinates(std::vector<Handle>& operands, const Index& coordinates) {
  for (const Operand& coordinate : coordinates.parts) operands.push_back(as_i32(coordinate));
}

}  // namespace

void async_copy(const AnyView& to, const Operand& to_index, const AnyView& from, const Operand& from_index, int lanes,
                const Operand& condition) {
  const At at(to_index.site);
  const detail::Place source = run_of(from, from_index, lanes, condition), tile = run_of(to, to_index, lanes);
  where(tile.inside, [&] {
    at->emit(Op::async_copy, {}, {tile.array, tile.offset, source.array, source.offset, source.inside}, {lanes});
  });
}

void async_commit(Site site) { At(site)->emit(Op::async_commit); }

void async_wait(int pending, Site site) { At(site)->emit(Op::async_wait, {}, {}, {pending}); }

Barriers::Barriers(int count, int arrivals, Site site)
    : barriers_(
          At(site)->emit(Op::barriers, ir::Type(DType::u64).as(ir::Type::Kind::object), {}, {count, arrivals, 0})),
      count_(count) {}

// Skipping a barrier would hang the other threads, so a bad index is reported and then clamped.
Handle Barriers::checked_index(const Operand& index) const {
  const At at(index.site);
  if (at->unchecked) return as_i32(index);
  const Val<i64> position = as_index(index);
  check_access(within(position, count_), position, count_);
  return as_i32(clamp(position, 0, count_ - 1));
}

void Barriers::arrive(const Operand& index) const {
  const At at(index.site);
  at->emit(Op::barrier_arrive, {}, {barriers_, checked_index(index)});
}

void Barriers::arrive_at(const Operand& index, const Operand& rank) const {
  const At at(index.site);
  at->emit(Op::barrier_arrive_at, {}, {barriers_, checked_index(index), as_i32(rank)});
}

void Barriers::expect(const Operand& index, const Operand& bytes) const {
  const At at(index.site);
  at->emit(Op::barrier_expect, {}, {barriers_, checked_index(index), as_i32(bytes)});
}

void Barriers::wait(const Operand& index, const Operand& parity) const {
  const At at(index.site);
  at->emit(Op::barrier_wait, {}, {barriers_, checked_index(index), as_i32(parity)});
}

void TileMap::load(const AnyView& tile, const Operand& offset, const Index& coordinates, const Barriers& barriers,
                   const Operand& barrier, int multicast) const {
  const At at(offset.site);
  const detail::Place box = awaited_run(tile, offset, box_size());
  std::vector operands{map_, box.array, box.offset, barriers.barriers_, barriers.checked_index(barrier)};
  append_coordinates(operands, coordinates);
  at->emit(Op::tile_load, {}, operands, {multicast});
}

void TileMap::store(const AnyView& tile, const Operand& offset, const Index& coordinates) const {
  const At at(offset.site);
  const detail::Place box = run_of(tile, offset, box_size());
  std::vector operands{map_, box.array, box.offset};
  append_coordinates(operands, coordinates);
  where(box.inside, [&] { at->emit(Op::tile_store, {}, operands); });
}

void tile_store_commit(Site site) { At(site)->emit(Op::tile_store_commit); }

void tile_store_wait(int pending, Site site) { At(site)->emit(Op::tile_store_wait, {}, {}, {pending}); }

void fence_async(Site site) { At(site)->emit(Op::fence_async); }

void set_cluster_size(int groups, Site site) { At(site)->function.cluster_size = groups; }

Val<i64> cluster_rank(Site site) {
  const At at(site);
  return cast<i64>(at->emit(Op::cluster_rank, DType::i32));
}

void sync_cluster(Site site) { At(site)->emit(Op::sync_cluster); }

void detail::enter_role(const Role& role, Site site) {
  const At at(site);
  at->enter(at->emit(Op::role, {}, {}, {role.first_thread, role.threads, role.registers}).id, 0);
}

RoleAccumulator::RoleAccumulator(DType dtype, int columns, Site site)
    : sums_(constant(0, dtype, columns / 2, site), site) {}

void RoleAccumulator::multiply(const RoleTile& a, const RoleTile& b, const Operand& accumulate) const {
  const At at(a.offset.site);
  const auto operand = [](const RoleTile& tile, int extent) {
    const int row = 128 / size_of(tile.array.dtype()), depth = depth_bytes / size_of(tile.array.dtype());
    const int reach =
        tile.transposed ? (extent - 1) / row * tile.panel_stride + depth * row : (extent - 1) * row + depth;
    return awaited_run(tile.array, tile.offset, reach);
  };
  const int columns = 2 * sums_.lanes();
  const detail::Place left = operand(a, rows), right = operand(b, columns);
  at->emit(Op::role_mma, {},
           {sums_.slot(), left.array, as_i32(left.offset), right.array, as_i32(right.offset),
            as_condition(accumulate).handle()},
           {columns, a.transposed, b.transposed, b.panel_stride});
}

void RoleAccumulator::begin(std::span<const RoleAccumulator> accumulators, Site site) {
  At(site)->emit(Op::role_mma_begin, {}, slots_of(accumulators));
}

void RoleAccumulator::commit(Site site) { At(site)->emit(Op::role_mma_commit); }

void RoleAccumulator::wait(std::span<const RoleAccumulator> accumulators, int pending, Site site) {
  At(site)->emit(Op::role_mma_wait, {}, slots_of(accumulators), {pending});
}

std::vector<Handle> RoleAccumulator::slots_of(std::span<const RoleAccumulator> accumulators) {
  return generate(static_cast<int>(accumulators.size()), [&](int i) { return accumulators[i].sums_.slot(); });
}

}  // namespace kiln
