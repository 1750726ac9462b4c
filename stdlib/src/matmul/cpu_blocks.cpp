// The CPU's general product. A group, which is one thread, owns a block of the output. For each step along k it packs a
// block of `b` that stays in the level 2 cache, and runs strips of `a` past it, a register tile at a time. Whatever it
// will read next is prefetched between the tiles, so packing never waits for memory.

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu_factor.hpp"
#include "output.hpp"
#include "register_tile.hpp"
#include "schedule.hpp"

namespace kiln::stdlib {
namespace {

constexpr int most_tile_rows = 8;  // each takes a pointer, if `a` is read in place
constexpr int unrolled_depth = 4;

/// What the kernel is compiled for. The block's sizes are arguments, so that one kernel serves every large problem.
struct Geometry {
  explicit Geometry(const Problem& problem) : lanes(register_lanes(problem.target(), problem.accumulator())) {
    const Target& target = problem.target();
    const int vectors = static_cast<int>(std::min<i64>(target.vector_registers / 8, ceil_div(problem.n(), lanes)));
    const int element = size_of(problem.accumulator());
    tile_columns = vectors * lanes;
    tile_rows = std::min(target.vector_registers * 3 / 4 / vectors, most_tile_rows);
    if (problem.m() <= 4) tile_rows = static_cast<int>(std::bit_ceil<u64>(problem.m()));
    strip_rows = 3 * std::max(lanes, most_tile_rows);
    packed_size = static_cast<int>(std::min(target.cache_bytes[1] / 2, target.shared_bytes / 8) / element);
    most_depth = static_cast<int>(std::bit_floor(static_cast<u32>(std::sqrt(2.0 * packed_size))));
    partial_size = static_cast<int>(target.shared_bytes / 2 / element);
  }

  int lanes;
  int tile_rows, tile_columns;
  int strip_rows;    // a multiple of both `tile_rows` and `lanes`
  int most_depth;    // of a block
  int packed_size;   // the most elements in a block of `b`
  int partial_size;  // the most in a block of the output, if k takes several steps
};

class BlockKernel {
 public:
  BlockKernel(Launch& launch, const Problem& problem, const Geometry& shape, const Blocking& blocking,
              const Partition& partition)
      : shape_(launch.fixed(shape)),
        sums_(problem.accumulator()),
        output_(launch, problem),
        a_(launch, problem.left(), sums_),
        b_(launch, problem.right(), sums_),
        schedule_(launch, partition, 1),
        rows_(launch.number(DType::i64, blocking.rows)),
        columns_(launch.number(DType::i64, blocking.columns)),
        depth_(launch.number(DType::i64, blocking.depth)) {}

  void record() const {
    output_.pass_gate();
    const Buffers buffers{buffer(packs_a() ? shape_.strip_rows * strip_pitch() : 1), buffer(shape_.packed_size),
                          buffer(shape_.partial_size)};
    // The next group is most likely this core's too.
    const Unit unit = schedule_.unit(cast(group_id(), schedule_.index()));
    const Unit later = schedule_.unit(cast(group_id() + 1, schedule_.index()));
    for (const Val step : range(unit.first_step, unit.end_step)) {
      const Val is_last = step + 1 == unit.end_step;
      const auto next = [&](const Val<>& after, const Val<>& same) { return select(is_last, after, same); };
      const Blocks now = blocks(unit.batch, unit.tile_row, unit.tile_column, step);
      const Blocks coming = blocks(next(later.batch, unit.batch), next(later.tile_row, unit.tile_row),
                                   next(later.tile_column, unit.tile_column), next(later.first_step, step + 1));
      multiply({buffers, now, unit.out_batch, step == unit.first_step, is_last}, coming);
    }
  }

 private:
  struct Buffers {
    View<> strip;     // of `a`, by rows
    View<> panels;    // of `b`: for each tile's columns, a row for each k
    View<> partials;  // the sums so far, a tile after another
  };
  struct Blocks {
    Box a, b;
  };
  struct Step : Buffers, Blocks {
    Val<> out_batch;
    Val<bool> is_first, is_last;
  };

  View<> buffer(int size) const { return Shared<>(sums_, size, target().cache_line_bytes); }
  bool packs_a() const { return a_.is_transposed() || !a_.is_native(); }
  int strip_pitch() const { return shape_.most_depth + shape_.lanes; }  // so that rows fall in different cache sets

  Blocks blocks(const Val<>& batch, const Val<>& down, const Val<>& across, const Val<>& step) const {
    const Val<i64> row = cast<i64>(down) * rows_, column = cast<i64>(across) * columns_, k = cast<i64>(step) * depth_;
    const Val<i64> depth = min(a_.depth() - k, depth_);
    return {{cast<i64>(batch), row, k, min(a_.rows() - row, rows_), depth},
            {cast<i64>(batch), column, k, min(b_.rows() - column, columns_), depth}};
  }

  /// The strip that starts `row` into a block, or else the first of the block that follows.
  Box strip_at(const Val<i64>& row, const Box& block, const Box& next) const {
    const Val is_here = row < block.rows;
    return {select(is_here, block.batch, next.batch), select(is_here, block.row + row, next.row),
            select(is_here, block.k, next.k), min(select(is_here, block.rows - row, next.rows), shape_.strip_rows),
            select(is_here, block.depth, next.depth)};
  }

  Val<i64> tiles_in(const Val<i64>& rows, const Val<i64>& columns) const {
    return (rows + (shape_.tile_rows - 1)) / shape_.tile_rows *
           ((columns + (shape_.tile_columns - 1)) / shape_.tile_columns);
  }

  Val<i64> panel_offset(const Val<i64>& column, const Val<i64>& k) const {
    const Val within = column % shape_.tile_columns;
    return (column - within) * depth_ + within + k * shape_.tile_columns;
  }

  void multiply(const Step& step, const Blocks& coming) const {
    b_.pack(step.b, CpuFactor::Along::rows, [&](const Val<i64>& column, const Val<i64>& k, const Val<>& vector) {
      unchecked([&] { step.panels.write(panel_offset(column, k), vector); });
    });
    CpuFactor::Lookahead next_block(b_, coming.b, tiles_in(step.a.rows, step.b.rows));
    Var<i64> partial = 0;
    for (const Val first_row : range(0, step.a.rows, shape_.strip_rows)) {
      const Box strip = strip_at(first_row, step.a, coming.a);
      if (packs_a()) {
        a_.pack(strip, CpuFactor::Along::k, [&](const Val<i64>& row, const Val<i64>& k, const Val<>& vector) {
          unchecked([&] { step.strip.write(row * strip_pitch() + k, vector); });
        });
      }
      CpuFactor::Lookahead next_strip(a_, strip_at(first_row + shape_.strip_rows, step.a, coming.a),
                                      tiles_in(strip.rows, step.b.rows));
      for (const Val row : range(0, strip.rows, shape_.tile_rows)) {
        for (const Val column : range(0, step.b.rows, shape_.tile_columns)) {
          next_block.step();
          next_strip.step();
          multiply_tile(step, strip, row, column, partial);
          when(!(step.is_first & step.is_last), [&] { partial += shape_.tile_rows * shape_.tile_columns; });
        }
      }
    }
  }

  /// `row` is within the strip, and `column` within the block.
  void multiply_tile(const Step& step, const Box& strip, const Val<i64>& row, const Val<i64>& column,
                     const Val<i64>& partial) const {
    const int width = shape_.tile_columns, lanes = shape_.lanes;
    const Val rows = min(strip.rows - row, shape_.tile_rows), columns = min(step.b.rows - column, width);
    const auto corner = [&](const auto& i, const auto& j) {
      return Corner{step.out_batch, strip.row + row + i, step.b.row + column + j};
    };
    when(!(step.is_first & step.is_last), [&] {
      for (int i = 0; i < shape_.tile_rows * width; i += line_of(sums_)) step.partials.prefetch(partial + i);
    });
    when(step.is_last, [&] {
      const View<> out = output_.view();
      for (const Val i : range(rows)) {
        for (int j = 0; j < width; j += line_of(out.dtype())) out.prefetch(corner(i, j));
      }
    });

    const auto sum = [&](int tile_width) { sum_tile(step, strip, row, column, partial, tile_width); };
    if (width == lanes) {
      sum(width);
    } else {
      when(columns > lanes, [&] { sum(width); }).otherwise([&] { sum(lanes); });
    }
    when(step.is_last, [&] {
      for (const Val j : range(0, columns, lanes)) {
        const Val is_inside = iota(lanes) < columns - j;
        for (const Val i : range(rows)) {
          const Val results = output_.finish(
              corner(i, j), unchecked([&] { return step.partials.read(partial + j + i * width, lanes); }));
          unchecked([&] { output_.view().write_if(is_inside, corner(i, j), results); });
        }
      }
    });
  }

  void sum_tile(const Step& step, const Box& strip, const Val<i64>& row, const Val<i64>& column,
                const Val<i64>& partial, int width) const {
    unchecked([&] {
      const auto rows = generate(shape_.tile_rows, [&](int i) { return min(strip.row + row + i, a_.rows() - 1); });
      const Val panel = column * depth_;
      RegisterTile tile(sums_, shape_.tile_rows, width);
      const auto add_depth = [&](const Val<i64>& k) {
        const auto left = generate(shape_.tile_rows, [&](int i) {
          return packs_a() ? step.strip.read(row * strip_pitch() + k + i * strip_pitch())
                           : a_.read(strip.batch, rows[i], strip.k + k);
        });
        tile.add_product({concat(left)}, {step.panels.read(panel + k * shape_.tile_columns, width)});
      };
      const Val whole = strip.depth / unrolled_depth * unrolled_depth;
      for (const Val k : range(0, whole, unrolled_depth)) {
        for (int i = 0; i < unrolled_depth; ++i) add_depth(k + i);
      }
      for (const Val k : range(whole, strip.depth)) add_depth(k);

      const auto place = [&](int i) { return partial + i * shape_.tile_columns; };
      when(step.is_first, [&] {
        for (int i = 0; i < shape_.tile_rows; ++i) step.partials.write(place(i), tile.row(i));
      }).otherwise([&] {
        for (int i = 0; i < shape_.tile_rows; ++i)
          step.partials.write(place(i), step.partials.read(place(i), width) + tile.row(i));
      });
    });
  }

  Geometry shape_;
  DType sums_;
  Output output_;
  CpuFactor a_, b_;
  Schedule schedule_;
  Number rows_, columns_, depth_;
};

void run_blocks(const Problem& problem, const Blocking& blocking) {
  const Partition partition(problem, blocking);
  with_splits(problem, partition.splits, [&](const Problem& part) {
    Launch launch("matmul_blocks");
    const BlockKernel kernel(launch, part, Geometry(problem), blocking, partition);
    launch.run(part.client(), Grid(partition.units, 1), [&] { kernel.record(); });
  });
}

double guess_cycles(const Problem& problem, const Geometry& shape, const Blocking& blocking) {
  const Partition partition(problem, blocking);
  const double rows = blocking.rows, columns = blocking.columns, lanes = shape.lanes;
  const double depth = static_cast<double>(std::min(partition.steps_per_split * blocking.depth, problem.k()));
  const double unit = depth / lanes * (rows * columns / 2 + 2 * rows + 4 * columns) + rows * columns / lanes * 4 + 200;
  const double busy = static_cast<double>(ceil_div(partition.units, problem.target().cores)) * unit;
  return busy + cpu::memory_cycles(problem) + split_cycles(problem, partition.splits);
}

}  // namespace

void propose_blocks(const Problem& problem, Plans& plans) {
  const Geometry shape(problem);
  const i64 cores = problem.target().cores, m = problem.m(), n = problem.n(), k = problem.k();
  const auto evenly = [](i64 extent, i64 parts, int multiple) {
    return static_cast<int>(round_up(ceil_div(extent, parts), multiple));
  };
  const int depth = evenly(k, ceil_div(k, shape.most_depth), shape.lanes);
  const i64 most_columns = shape.packed_size / depth / shape.tile_columns * shape.tile_columns;

  // The largest blocks that fit pack least. Smaller ones may share out better among the cores.
  Plans candidates;
  const i64 fewest_across = ceil_div(n, most_columns);
  for (i64 across = fewest_across; across <= std::min(fewest_across + cores, ceil_div(n, shape.tile_columns));
       ++across) {
    const int columns = evenly(n, across, shape.tile_columns);
    const i64 most_rows = shape.partial_size / columns / shape.tile_rows * shape.tile_rows;
    const i64 row_of_units = problem.batch() * ceil_div(n, columns), fewest_down = ceil_div(m, most_rows);
    const auto propose = [&](i64 down, i64 splits) {
      const Blocking blocking{.rows = evenly(m, down, shape.tile_rows),
                              .columns = columns,
                              .depth = depth,
                              .splits = static_cast<int>(splits)};
      candidates.push_back({"blocks", run_blocks, blocking, guess_cycles(problem, shape, blocking)});
    };
    const i64 spare = round_up(row_of_units * fewest_down, cores) / row_of_units;
    propose(spare, 1);
    propose(round_up(fewest_down, cores), 1);
    if (spare > fewest_down) propose(fewest_down, spare / fewest_down);
  }
  plans.push_back(likely_best(candidates));
}

}  // namespace kiln::stdlib
