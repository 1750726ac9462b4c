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
constexpr double staged_bytes_per_cycle = 24;  // threads get less from the shared cache than bulk copies do

enum class Arithmetic : bool { plain, matrix_unit };

/// As many stages as fit, up to those that hide the latency of memory; 0 if the tile is too large.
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
  const i64 stages = std::min<i64>((room - own) / stage, is_async ? 4 : 2);
  // A tile that waits in registers needs no stage of its own to land in, but an asynchronous copy does.
  return static_cast<int>(is_async && stages < 2 ? 0 : stages);
}

void launch_staged(const Problem& problem, const Factor& left, const Factor& right, const Blocking& blocking,
                   const Partition& partition, Arithmetic arithmetic) {
  Launch launch("matmul_staged");
  const Blocking tile = launch.fixed(
      Blocking{blocking.rows, blocking.columns, blocking.depth, blocking.threads, 1, 1, blocking.resident});
  const int stages = launch.fixed(stages_for(problem, left, right, tile, arithmetic));
  const auto make_product =
      launch.fixed(arithmetic) == Arithmetic::plain ? make_register_product : make_fragment_product;
  // Both factors are read as vectors, or neither is, which halves the number of kernels.
  const bool is_aligned = launch.fixed(StagedFactor::is_aligned(left) && StagedFactor::is_aligned(right));
  const Output output(launch, problem, is_aligned);
  const StagedFactor a(launch, left, tile.rows, tile.depth, is_aligned),
      b(launch, right, tile.columns, tile.depth, is_aligned);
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
    const int ahead = std::max(stages - 1, 1);
    for (int stage = 0; stage < ahead; ++stage) fetch_around(unit.first_step + stage, stage, [] {});
    Var<i32> current = 0, emptied = stages - 1;
    for (const Val step : range(unit.first_step, unit.end_step)) {
      async_wait(ahead - 1);
      sync_group();
      fetch_around(step + ahead, emptied, [&] {
        product->add(current);
        if (stages == 1) sync_group();
      });
      emptied = current;
      current = select(current == stages - 1, 0, current + 1);
    }
    async_wait();
    sync_group();
    product->store(output, corner);
  };
  launch.run(problem.client(), Grid(partition.units, tile.threads), [&] { unchecked(body); });
}

/// Whether aligning the factors first is quicker than staging them element by element.
bool is_worth_aligning(const Problem& problem) {
  // A gate, which seldom opens, would not stop the copies.
  return !problem.gate && std::min(problem.m(), problem.n()) >= 256 && problem.out.size() * problem.k() >= 1 << 28;
}

/// A copy whose inner axis is padded with zeros to whole vectors.
Factor aligned(const Factor& factor) {
  if (StagedFactor::is_aligned(factor)) return factor;
  const Tensor source = factor.distinct();
  const Shape& shape = source.shape();
  const i64 padded = round_up(shape[2], 16 / size_of(source.dtype()));
  const Tensor copy = source.client().zeros(source.dtype(), {shape[0], shape[1], padded});
  copy_into(source, copy.slice(2, 0, shape[2]));
  return {copy.broadcast_to({factor.stored.shape()[0], shape[1], padded}), factor.transposed};
}

template <Arithmetic Kind>
void run_staged(const Problem& problem, const Blocking& blocking) {
  const auto prepared = [&](const Factor& factor) { return is_worth_aligning(problem) ? aligned(factor) : factor; };
  const Factor a = prepared(problem.left()), b = prepared(problem.right());
  const Partition partition(problem, blocking);
  with_splits(problem, partition.splits,
              [&](const Problem& part) { launch_staged(part, a, b, blocking, partition, Kind); });
}

double guess_cycles(const Problem& problem, const Factor& a, const Factor& b, const Blocking& tile,
                    Arithmetic arithmetic) {
  const Target& target = problem.target();
  const Partition partition(problem, tile);
  const int element = size_of(problem.input());
  const double plain_rate = (element == 4 ? 1 : 0.5) * (tile.rows >= 128 ? 128 : tile.rows >= 64 ? 105 : 70);
  const double per_cycle = arithmetic == Arithmetic::plain ? plain_rate
                           : element == 8                  ? (tile.resident > 1 ? 190 : 150)
                                                           : 3600.0 / element;
  const bool is_aligned = is_worth_aligning(problem) || (StagedFactor::is_aligned(a) && StagedFactor::is_aligned(b));
  const double staging =
      (tile.rows + tile.columns) * tile.depth * (is_aligned ? std::min(element, 4) / staged_bytes_per_cycle : 0.2);
  double aligning = 0;
  for (const Factor* factor : {&a, &b}) {
    if (!is_aligned || StagedFactor::is_aligned(*factor)) continue;
    aligning +=
        2 * gpu::launch_cycles + gpu::memory_cycles(3.0 * static_cast<double>(factor->stored.size()) * element, target);
  }
  const bool has_one_stage = stages_for(problem, a, b, tile, arithmetic) == 1;
  const double multiplying = tile.rows * tile.columns * tile.depth / per_cycle;
  const double step = std::max(multiplying, staging) + 0.2 * std::min(multiplying, staging) +
                      (has_one_stage ? 700.0 : 200.0) / tile.resident;
  const i64 per_core = ceil_div(partition.units, target.cores);
  const double waves = static_cast<double>(ceil_div(per_core, tile.resident));
  const auto steps = static_cast<double>(partition.steps_per_split);
  const double busy = static_cast<double>(per_core) * (steps * step + tile.rows * tile.columns / 3.0);
  const double waiting = waves * (steps / (target.has(Feature::async_copies) ? 3 : 1) + 2) * gpu::latency_cycles;
  return gpu::launch_cycles + aligning +
         std::max({busy, waiting, gpu::memory_cycles(problem.least_traffic(), target)}) + 0.2 * waiting + 0.1 * busy +
         split_cycles(problem, partition.splits);
}

}  // namespace

void propose_staged(const Problem& problem, Plans& plans) {
  const Target& target = problem.target();
  const Factor a = problem.left(), b = problem.right();
  const int element = size_of(problem.input());
  const auto propose = [&](Blocking tile, Arithmetic arithmetic) {
    const int sum_registers = tile.rows * tile.columns / tile.threads * size_of(problem.accumulator()) / 4;
    const int other_registers = target.has(Feature::async_copies) ? 64 : 96;
    tile.resident = std::clamp(gpu::registers_per_core / (tile.threads * (sum_registers + other_registers)), 1, 4);
    while (tile.resident > 1 && stages_for(problem, a, b, tile, arithmetic) == 0) --tile.resident;
    if (sum_registers > 128 || tile.threads > target.max_group_size || stages_for(problem, a, b, tile, arithmetic) == 0)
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
    // Subgroups this narrow are a CPU's SIMD lanes, which have registers for one fragment each.
    if (subgroup < 16) return propose({32, 32, depth / 2, 4 * subgroup}, Arithmetic::matrix_unit);
    for (const auto& [rows, columns, subgroups] :
         {std::tuple{32, 64, 4}, {64, 64, 4}, {128, 64, 4}, {128, 128, 4}, {128, 128, 8}, {128, 256, 8}}) {
      if (rows == 128 && element < 8 && target.has(Feature::role_mma)) continue;  // large tiles are the role kernel's
      propose({rows, columns, depth, subgroups * subgroup}, Arithmetic::matrix_unit);
      if (rows == 128) propose({rows, columns, 2 * depth, subgroups * subgroup}, Arithmetic::matrix_unit);
    }
    return;
  }
  for (const auto& [rows, columns] : {std::pair{32, 32}, {64, 64}, {128, 128}}) {
    propose({rows, columns, rows == 32 && element < 8 ? 32 : 16, register_product_threads}, Arithmetic::plain);
  }
}

}  // namespace kiln::stdlib
