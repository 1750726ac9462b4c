// Asynchronous and bulk copies. The bytes move at once, but the accesses last until the wait that ends them, so a
// kernel that could tell the difference has a race.

#include "subgroup.hpp"

namespace kiln::interpreter {
namespace {

using ir::Attribute;
using ir::Op;

constexpr int chunk_bytes = 16;  // what a swizzle keeps together
constexpr int tile_alignment = 128;

void copy_elements(const Array& to, i64 to_offset, const Array& from, i64 from_offset, int count) {
  for (int i = 0; i < count; ++i) {
    to.set(to_offset + i, from.bits(from_offset + i), from.undefined_bits(from_offset + i));
  }
}

}  // namespace

void Subgroup::async_copy(const Step& step) {
  const Array to = array(step.operands[0]), from = array(step.operands[2]);
  const int lanes = step.attribute<int>(Attribute::lanes);
  const bool has_mask = step.operands.size() > 4;
  if (has_mask) require_defined(step, step.operands[4], active_, "is used as a mask");
  const u64 reading = has_mask ? threads_where(step.operands[4]) : active_;
  require_defined(step, step.operands[1], active_, "is used as an index");
  require_defined(step, step.operands[3], reading, "is used as an index");

  for (const int thread : Threads{active_}) {
    const auto start = [&](const Array& memory, i64 offset, AccessKind kind) {
      const u32 event =
          memory.cells == nullptr ? 0 : add_event(step, kind, group_.id, first_thread_ + thread, Event::unfinished);
      touch(step, memory, offset, lanes, accessor(thread, kind, {event}));
      if (program_.is_lowered) require_aligned(step, thread, memory, offset, i64{lanes} * memory.element_bytes);
      if (event != 0) state(thread).copies.open.push_back(event);
    };
    const i64 to_offset = integer(step.operands[1], thread), from_offset = integer(step.operands[3], thread);
    start(to, to_offset, AccessKind::write);
    if ((reading >> thread & 1) != 0) {
      start(from, from_offset, AccessKind::read);
      copy_elements(to, to_offset, from, from_offset, lanes);
    } else {
      for (int i = 0; i < lanes; ++i) to.set(to_offset + i, 0, 0);
    }
  }
}

/// A commit, or a wait.
void Subgroup::update_batches(const Step& step, Batches ThreadState::* which) {
  const bool is_wait = step.op == Op::async_wait || step.op == Op::tile_store_wait;
  const auto pending = is_wait ? step.attribute<std::size_t>(Attribute::pending) : 0;
  for (const int thread : Threads{active_}) {
    auto& [open, committed] = state(thread).*which;
    if (!is_wait) committed.push_back(std::exchange(open, {}));
    for (; is_wait && committed.size() > pending; committed.erase(committed.begin())) {
      for (const u32 event : committed.front()) launch_.history[event].time = time_;
    }
  }
}

/// Tile stores and role products read shared memory by a path that sees a thread's writes only after its fence.
void Subgroup::require_fenced(const Step& step, int thread, const Array& tile, i64 offset, int count) {
  Access checked;
  for (const Cell& cell : std::span(tile.cells + offset * tile.cells_per_element, count * tile.cells_per_element)) {
    if (cell.write == std::exchange(checked, cell.write) || !cell.write) continue;
    const Event& write = launch_.history[cell.write.event];
    const u32 writer = launch_.history.actor_of(cell.write);
    if (writer >= group_.async_fences.size() || group_.async_fences[writer] >= write.time) continue;
    report(step, thread,
           fmt::format("{} reads what thread {} wrote at {}, with no fence_async by that thread in between", step.op,
                       writer, describe(program_.steps[write.step].instruction->site)));
  }
}

/// Calls `copy(offset in the tile, offset in the tensor, count)` for the runs of a box. Those outside have no second.
template <class F>
void Subgroup::each_chunk(const Step& step, int thread, const Array& tile, F copy) {
  const ArrayDeclaration& declaration = program_.arrays[step.operands[0].place];
  const ir::Instruction& spec = *declaration.instruction;
  TileMapRecord map{};
  std::memcpy(&map, &launch_.dispatch.arguments[declaration.offset], sizeof map);
  const int rank = spec.attribute<int>(Attribute::rank), chunk = chunk_bytes / tile.element_bytes;
  const i64 rows = spec.attribute(Attribute::rows), columns = spec.attribute(Attribute::columns);
  const i64 swizzle = spec.attribute(Attribute::swizzle);

  std::array<i64, TileMapRecord::max_rank> corner{};
  for (int axis = 0; axis < rank; ++axis) {
    const Register coordinate = step.operands[step.operands.size() - rank + axis];
    require_defined(step, coordinate, u64{1} << thread, "is a coordinate of a tile");
    corner[axis] = integer(coordinate, thread);
  }
  require_defined(step, step.operands[2], u64{1} << thread, "is the offset of a tile");
  const i64 start = integer(step.operands[2], thread);
  require_aligned(step, thread, tile, start, tile_alignment);

  for (i64 row = 0; row < rows; ++row) {
    bool is_inside = true;
    i64 row_start = 0;
    for (int axis = 0; axis < rank - 1 && is_inside; ++axis) {
      const i64 coordinate = corner[axis] + (axis == rank - 2 ? row : 0);
      is_inside = coordinate >= 0 && coordinate < map.extents[axis];
      if (is_inside) row_start += coordinate * map.strides[axis];
    }
    for (i64 column = 0; column < columns; column += chunk) {
      const i64 in_tile = swizzled(tile, start + row * columns + column, swizzle), x = corner[rank - 1] + column;
      const int first = is_inside ? std::clamp<i64>(-x, 0, chunk) : chunk;
      const int last = std::clamp<i64>(map.extents[rank - 1] - x, first, chunk);
      if (first > 0) copy(in_tile, std::optional<i64>(), first);
      if (last > first) copy(in_tile + first, std::optional(row_start + x + first), last - first);
      if (chunk > last) copy(in_tile + last, std::optional<i64>(), chunk - last);
    }
  }
}

/// The loads that count at a barrier are an actor, whose time is the barrier's phase.
void Subgroup::tile_load(const Step& step, int thread) {
  const Array tensor = array(step.operands[0]);
  const u32 number = barrier_number(step, 3, thread), actor = launch_.barrier_actor(number);
  const auto multicast = step.attribute<u64>(Attribute::multicast);
  for (const int rank : Threads{multicast != 0 ? multicast : u64{1} << group_.rank}) {
    Group& group = live_group(step, thread, rank);
    Barrier& barrier = group.barriers[number];
    const Array tile = array(step.operands[1], group);
    const auto start = [&](AccessKind kind) {
      return accessor(thread, kind, {add_event(step, kind, group.id, actor, barrier.phase + 1)});
    };
    const Accessor reader = start(AccessKind::read), writer = start(AccessKind::write);
    each_chunk(step, thread, tile, [&](i64 to, std::optional<i64> from, int count) {
      touch(step, tile, to, count, writer);
      barrier.bytes -= i64{count} * tile.element_bytes;
      if (from) {
        touch(step, tensor, *from, count, reader);
        copy_elements(tile, to, tensor, *from, count);
      } else {
        for (int i = 0; i < count; ++i) tile.set(to + i, 0, 0);
      }
    });
    group.deliveries[{group.id, actor}] = {&step, barrier.phase + 1};
    barrier.gathered.advance(group.id, actor, 1, barrier.phase + 1);
    end_phase_if_complete(group, number);
  }
}

/// A wait ends only the reads. The writes last to the end of the kernel.
void Subgroup::tile_store(const Step& step, int thread) {
  const Array tensor = array(step.operands[0]), tile = array(step.operands[1]);
  const auto start = [&](AccessKind kind) {
    return accessor(thread, kind, {add_event(step, kind, group_.id, first_thread_ + thread, Event::unfinished)});
  };
  const Accessor reader = start(AccessKind::read), writer = start(AccessKind::write);
  each_chunk(step, thread, tile, [&](i64 from, std::optional<i64> to, int count) {
    if (!to) return;
    touch(step, tile, from, count, reader);
    require_fenced(step, thread, tile, from, count);
    touch(step, tensor, *to, count, writer);
    for (int i = 0; i < count; ++i) {
      if (tile.undefined_bits(from + i) != 0) report_undefined(step, thread, step, stored_to_tensor);
    }
    copy_elements(tensor, *to, tile, from, count);
  });
  if (reader.access) state(thread).tile_stores.open.push_back(reader.access.event);
}

}  // namespace kiln::interpreter
