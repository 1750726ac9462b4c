// The pipelined product for any GPU. A group copies tiles of both factors into a ring in shared memory, some steps
// ahead of multiplying them, on its matrix unit if it has one for the type.

#include <algorithm>

#include "kiln/stdlib/copy.hpp"
#include "schedule.hpp"
#include "staging.hpp"
#include "tile_product.hpp"

namespace kiln::stdlib {
namespace {

constexpr int band_tiles = 8;

enum class Arithmetic : bool { plain, matrix_unit };

/// As many stages as fit, up to those that hide the latency of memory; under 2 if the tile is too large.
int stages_for(const Problem& problem, const Factor& a, const Factor& b, const Blocking& tile, Arithmetic arithmetic) {
  const Target& target = problem.target();
  const bool is_async = target.has(Feature::async_copies);
  // Without asynchronous copies the rings are dead by the end, and the product's own memory takes their place.
  const i64 own = arithmetic == Arithmetic::matrix_unit && is_async
                      ? fragment_product_bytes(tile.threads / target.subgroup_size, problem.accumulator())
                      : 0;
  const i64 stage =
      StagedFactor::tile_bytes(a, tile.rows, tile.depth) + StagedFactor::tile_bytes(b, tile.columns, tile.depth);
  const i64 room = is_async ? target.shared_bytes / tile.resident - 1024 : target.shared_bytes;
  return static_cast<int>(std::min<i64>((room - own) / stage, is_async ? 4 : 2));
}

void launch_staged(const Problem& problem, const Factor& left, const Factor& right, const Blocking& blocking,
                   const Partition& partition, Arithmetic arithmetic) {
  Launch launch("matmul_staged");
  const Blocking tile = launch.fixed(
      Blocking{blocking.rows, blocking.columns, blocking.depth, blocking.threads, 1, 1, blocking.resident});
  const int stages = launch.fixed(stages_for(problem, left, right, tile, arithmetic));
  const auto make_product =
      launch.fixed(arithmetic) == Arithmetic::plain ? make_register_product : make_fragment_product;
  const Output output(launch, problem);
  const StagedFactor a(launch, left, tile.rows, tile.depth), b(launch, right, tile.columns, tile.depth);
  const Schedule schedule(launch, partition, band_tiles);

  const auto body = [&] {
    hint_resident_groups(tile.resident);
    output.pass_gate();
    const Unit unit = schedule.unit(cast(group_id(), schedule.index()));
    const Corner corner{unit.out_batch, cast<i64>(unit.tile_row) * tile.rows,
                        cast<i64>(unit.tile_column) * tile.columns};
    const SharedTiles a_ring{a.make_ring(stages), a.transposed()}, b_ring{b.make_ring(stages), b.transposed()};
    const auto product = make_product(a_ring, b_ring, tile, problem.accumulator());

    const auto fetch_around = [&](const Val<>& step, const Val<>& stage, const std::function<void()>& work) {
      const Val k = cast<i64>(step) * tile.depth;
      const auto land_a = a.fetch(a_ring.tiles, stage, unit.batch, corner.row, k, step < unit.end_step);
      const auto land_b = b.fetch(b_ring.tiles, stage, unit.batch, corner.column, k, step < unit.end_step);
      async_commit();
      work();
      land_a();
      land_b();
    };
    for (int stage = 0; stage < stages - 1; ++stage) fetch_around(unit.first_step + stage, stage, [] {});
    Var<i32> current = 0, emptied = stages - 1;
    for (const Val step : range(unit.first_step, unit.end_step)) {
      async_wait(stages - 2);
      sync_group();
      fetch_around(step + (stages - 1), emptied, [&] { product->add(current); });
      emptied = current;
      current = select(current == stages - 1, 0, current + 1);
    }
    async_wait();
    sync_group();
    product->store(output, corner);
  };
  launch.run(problem.client(), Grid(partition.units, tile.threads), [&] { unchecked(body); });
}

/// Whether a factor is reused enough that aligning it first is quicker than staging it element by element.
bool is_worth_aligning(const Problem& problem, const Factor& factor, i64 other_side) {
  // A gate, which seldom opens, would not stop the copy.
  return !problem.gate && !StagedFactor::is_aligned(factor) && other_side >= 512 && factor.stored.size() >= 1 << 18;
}

/// A copy whose inner axis is padded with zeros to whole vectors.
Factor aligned(const Factor& factor) {
  const Tensor source = factor.distinct();
  const Shape& shape = source.shape();
  const i64 padded = round_up(shape[2], 16 / size_of(source.dtype()));
  const Tensor copy = source.client().zeros(source.dtype(), {shape[0], shape[1], padded});
  copy_into(source, copy.slice(2, 0, shape[2]));
  return {copy.broadcast_to({factor.stored.shape()[0], shape[1], padded}), factor.transposed};
}

template <Arithmetic Kind>
void run_staged(const Problem& problem, const Blocking& blocking) {
  const auto prepared = [&](const Factor& factor, i64 other_side) {
    return is_worth_aligning(problem, factor, other_side) ? aligned(factor) : factor;
  };
  const Factor a = prepared(problem.left(), problem.n()), b = prepared(problem.right(), problem.m());
  const Partition partition(problem, blocking);
  with_splits(problem, partition.splits,
              [&](const Problem& part) { launch_staged(part, a, b, blocking, partition, Kind); });
}

double guess_cycles(const Problem& problem, const Factor& a, const Factor& b, const Blocking& tile,
                    Arithmetic arithmetic) {
  const Target& target = problem.target();
  const Partition partition(problem, tile);
  const int element = size_of(problem.input());
  const double plain_rate = (element == 4 ? 1 : 0.5) * (tile.rows >= 128 ? 90 : tile.rows >= 64 ? 70 : 48);
  const double per_cycle = arithmetic == Arithmetic::plain ? plain_rate : element == 8 ? 110 : 2200.0 / element;
  double staging = 0, aligning = 0;
  for (const auto& [factor, rows, other_side] :
       {std::tuple{&a, tile.rows, problem.n()}, {&b, tile.columns, problem.m()}}) {
    const bool is_copied = is_worth_aligning(problem, *factor, other_side);
    staging += rows * tile.depth *
               (is_copied || StagedFactor::is_aligned(*factor) ? element / gpu::cache_bytes_per_cycle : 0.15);
    if (is_copied)
      aligning += 2 * gpu::launch_cycles +
                  gpu::memory_cycles(3.0 * static_cast<double>(factor->stored.size()) * element, target);
  }
  const double step = tile.rows * tile.columns * tile.depth / per_cycle + staging / 2 + 100.0 / tile.resident;
  const i64 per_core = ceil_div(partition.units, target.cores);
  const double waves = static_cast<double>(ceil_div(per_core, tile.resident));
  const auto steps = static_cast<double>(partition.steps_per_split);
  const double busy = static_cast<double>(per_core) * (steps * step + tile.rows * tile.columns / 3.0);
  const double waiting = waves * (steps / (target.has(Feature::async_copies) ? 3 : 1) + 2) * gpu::latency_cycles;
  return gpu::launch_cycles + aligning +
         std::max({busy, waiting, gpu::memory_cycles(problem.least_traffic(), target)}) + 0.2 * waiting + 0.2 * busy +
         split_cycles(problem, partition.splits);
}

}  // namespace

void propose_staged(const Problem& problem, Plans& plans) {
  const Target& target = problem.target();
  const Factor a = problem.left(), b = problem.right();
  const int element = size_of(problem.input());
  const auto propose = [&](Blocking tile, Arithmetic arithmetic) {
    const int sum_registers = tile.rows * tile.columns / tile.threads * size_of(problem.accumulator()) / 4;
    tile.resident = std::clamp(256 * 128 / (tile.threads * (sum_registers + 64)) * 2, 1, 4);
    while (tile.resident > 1 && stages_for(problem, a, b, tile, arithmetic) < 2) --tile.resident;
    if (sum_registers > 128 || tile.threads > target.max_group_size || stages_for(problem, a, b, tile, arithmetic) < 2)
      return;
    const Partition whole(problem, tile);
    const bool is_plain = arithmetic == Arithmetic::plain;
    for (const int splits : split_counts(whole.units, i64{target.cores} * tile.resident, whole.steps, 4)) {
      tile.splits = splits;
      plans.push_back({is_plain ? "registers" : "fragments",
                       is_plain ? run_staged<Arithmetic::plain> : run_staged<Arithmetic::matrix_unit>, tile,
                       guess_cycles(problem, a, b, tile, arithmetic)});
    }
  };

  const auto multiplies_input = [&](const MatrixShape& shape) {
    return shape.input == problem.input() && shape.accumulator == problem.accumulator();
  };
  if (std::ranges::any_of(target.matrix_shapes, multiplies_input)) {
    const int depth = std::max(64 / element, 16), subgroup = target.subgroup_size;
    for (const auto& [rows, columns, subgroups] :
         {std::tuple{32, 64, 4}, {64, 64, 4}, {128, 128, 4}, {128, 128, 8}, {128, 256, 8}}) {
      propose({rows, columns, depth, subgroups * subgroup}, Arithmetic::matrix_unit);
      if (rows == 128) propose({rows, columns, 2 * depth, subgroups * subgroup}, Arithmetic::matrix_unit);
    }
    return;
  }
  for (const auto& [rows, columns] : {std::pair{32, 32}, {64, 64}, {128, 128}}) {
    propose({rows, columns, rows == 32 ? 32 : 16, register_product_threads}, Arithmetic::plain);
  }
}

}  // namespace kiln::stdlib
