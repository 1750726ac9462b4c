// The GPU's tiled kernel. A group reads a tile along the input's runs, scatters its elements into shared memory in the
// output's order, and writes them along the output's runs: both sides of global memory see only aligned vectors.

#include <algorithm>
#include <bitset>
#include <numeric>

#include "tile_grid.hpp"

namespace kiln::stdlib {
namespace {

constexpr int sector_bytes = 32;  // the least that memory writes without first reading it
constexpr int turns = 4;          // vectors that each thread has on their way at once

TileModel model_of(const Job& job, int staged, int group) {
  const int input_lanes = std::max(job.target.vector_bytes / job.element_bytes(staged), 1);
  const int output_lanes = job.lanes(job.size());
  const i64 volume = i64{group} * turns * input_lanes;
  return {.volume = volume,
          .capacity = volume / 8 * 11,
          .axes = 12,
          .input_lanes = input_lanes,
          .output_lanes = output_lanes,
          .granule = output_lanes == 1 ? 1 : std::max(output_lanes, sector_bytes / job.element_bytes(0)),
          .tile_cost = 0.25 * volume * job.element_bytes(staged),
          .input_run_cost = sector_bytes,
          .output_run_cost = sector_bytes,
          .shared_granule_cost = 4 * sector_bytes,
          .split_vector_cost = 4 * sector_bytes};
}

/// Of a few pitches that fit, the one that spreads threads that are a vector of rows apart over the most banks.
std::vector<i64> choose_strides(const Tiling& tiling, const TileModel& model, int lanes) {
  const DType dtype = tiling.job.memory(tiling.staged).dtype();
  const std::vector<int> rows = tiling.output_rows();
  std::vector<i64> best;
  std::size_t most_banks = 0;
  for (int extra = 0; extra < 4; ++extra) {
    std::vector<i64> strides = staged_strides(tiling, tiling.output_run().length + extra * lanes, lanes);
    if (rows.empty()) return strides;
    if (extra > 0 && strides[rows.back()] * tiling.extent(rows.back()) + lanes > model.capacity) break;
    std::bitset<bank_row_bytes / word_bytes> banks;
    for (int thread = 0; thread < 16; ++thread) {
      banks.set(banked_offset(thread * model.input_lanes * strides[rows[0]], dtype) * size_of(dtype) % bank_row_bytes /
                word_bytes);
    }
    if (banks.count() > most_banks) std::tie(best, most_banks) = std::pair(std::move(strides), banks.count());
  }
  return best;
}

/// How a tile's input runs are cut into vectors, and dealt out to the threads, who take several turns.
struct Deal {
  /// How the places of a vector's lanes in the tile follow from that of one.
  enum class Pattern : u8 {
    linear,     // they are evenly spaced
    periodic,   // they lie alike in each of a thread's turns
    irregular,  // each must be worked out
  };

  Deal(const Tiling& tiling, int lanes, int group) : run(tiling.input_run()), threads(group) {
    const bool is_dense = std::abs(tiling.job.stride(tiling.staged, run.axes[0])) == 1;
    const i64 lead = is_dense ? tiling.lead(tiling.staged, run, lanes) : 0, rows = tiling.volume() / run.length;
    access = is_dense ? Access::aligned : Access::strided;
    is_ragged = lead > 0 || run.length % lanes != 0;
    in_row = ceil_div(lead + run.length, lanes);
    vectors = rows * in_row;
    if (run.axes.size() == 1 || (lead == 0 && tiling.extent(run.axes[0]) % lanes == 0)) return;

    const i64 cycle = run.inner / std::gcd<i64>(run.inner, lanes);
    const i64 in_step = group - group % (rows == 1 || in_row % cycle == 0 ? cycle : in_row);
    const bool repeats = (rows == 1 || lead == 0) && in_step * turns >= vectors;
    pattern = repeats ? Pattern::periodic : Pattern::irregular;
    if (repeats) threads = in_step;
  }

  Run run;
  i64 threads, in_row, vectors;
  Access access;
  Pattern pattern = Pattern::linear;
  bool is_ragged;  // a run's first and last vectors may have lanes outside it
};

/// Fills a staged tile. The input is read upwards, so along an axis of negative stride it is filled from the far end.
class Scatter {
 public:
  Scatter(Launch& launch, const Tiling& tiling, const std::vector<i64>& strides, const AxisMap::Options& maps,
          int lanes, int group)
      : tiling_(tiling),
        strides_(strides),
        lanes_(launch.fixed(lanes)),

        deal_(tiling, lanes, group),
        step_(launch.number(maps.index, read_stride(deal_.run.axes[0]))),
        length_(launch.number(maps.index, deal_.run.length)),
        cycles_(launch.number(maps.index, round_up(lanes, deal_.run.inner))),
        threads_(launch.number(maps.index, deal_.threads)),
        vectors_(launch.number(maps.index, deal_.vectors)),
        read_start_(launch.number(maps.index, start([&](int axis) { return input_stride(axis); }))),
        fill_start_(launch.number(maps.index, start([&](int axis) { return strides[axis]; }))),
        row_of_(launch, maps.index, deal_.in_row, Dividends::small),
        rows_(
            launch, {maps.index, maps.depth, 2, Dividends::small}, tiling.input_rows(),
            [&](int axis) { return tiling.extent(axis); },
            [&](int array, int axis) { return array == 0 ? read_stride(axis) : fill_stride(axis); }),
        positions_(
            launch, {maps.index, maps.depth, 1, Dividends::small}, deal_.run.axes,
            [&](int axis) { return tiling.extent(axis); }, [&](int, int axis) { return fill_stride(axis); }) {
    launch.fixed(deal_.access);
    launch.fixed(deal_.pattern);
    launch.fixed(deal_.is_ragged);
  }

  /// From `memory`, where the tile starts at `origin`, to `tile`, from `base` on.
  void operator()(const View<>& memory, const Val<>& origin, const View<>& tile, const Val<>& base) const {
    const Source source(memory, deal_.access, step_);
    const auto piece_of = [&](const auto& turn) {
      const Val thread = cast(local_id(), origin.dtype());
      const Val<> threads =
          deal_.pattern == Deal::Pattern::periodic ? threads_ : constant(group_size(), origin.dtype());
      const Val vector = thread + threads * turn;
      const Val exists = (thread < threads) & (vector < vectors_);
      const auto [row, i] = row_of_.split(vector);
      const Offsets offsets = rows_(row, {origin + read_start_, base + fill_start_});
      const Val position =
          i * lanes_ - (offsets[0] & (deal_.is_ragged && deal_.access == Access::aligned ? lanes_ - 1 : 0));
      const Val from = offsets[0] + position * source.step();
      const Val wide =
          deal_.is_ragged ? from + (lanes_ - 1) * source.step() < cast(memory.size(), origin.dtype()) : Val(true);
      return Piece{from, offsets[1], position, exists & wide, exists & !wide};
    };

    const auto pieces = generate(turns, piece_of);
    const auto values = generate(
        turns, [&](int turn) { return source.read(pieces[turn].wide, pieces[turn].from, lanes_, Reach::exact); });
    const auto spread = generate(lanes_, [&](int i) { return from_last_lane(pieces[0].position, i); });
    Var<bool> has_narrow = false;
    for (int turn = 0; turn < turns; ++turn) {
      const Piece& piece = pieces[turn];
      when(piece.wide, [&] {
        for (int i = 0; i < lanes_; ++i) {
          const Val to =
              deal_.pattern == Deal::Pattern::irregular ? place(piece, i) : place(piece, lanes_ - 1) + spread[i];
          put(tile, deal_.is_ragged ? within(piece.position + i, length_) : Val(true), to, lane(values[turn], i));
        }
      });
      has_narrow |= piece.narrow;
    }
    if (!deal_.is_ragged) return;
    when(has_narrow, [&] {
      for (Val turn : range(constant(turns, origin.dtype()))) {
        const Piece piece = piece_of(turn);
        for (Val i : range(max(-piece.position, 0), select(piece.narrow, min(length_ - piece.position, lanes_), 0))) {
          put(tile, true, place(piece, i), unchecked([&] { return memory.read(piece.from + i * source.step()); }));
        }
      }
    });
  }

 private:
  struct Piece {
    Val<> from, row, position;  // its offset in the input, its row's in the tile, and its place in the run
    Val<bool> wide, narrow;     // it is read at once, or, at the very end of the memory, element by element
  };

  i64 input_stride(int axis) const { return tiling_.job.stride(tiling_.staged, axis); }
  i64 read_stride(int axis) const { return std::abs(input_stride(axis)); }
  i64 fill_stride(int axis) const { return input_stride(axis) < 0 ? -strides_[axis] : strides_[axis]; }

  /// The way from the tile's first element to the one that is lowest in the input.
  template <class F>
  i64 start(F stride) const {
    i64 offset = 0;
    for (int axis = 0; axis < tiling_.job.rank(); ++axis) {
      if (input_stride(axis) < 0) offset += (tiling_.extent(axis) - 1) * stride(axis);
    }
    return offset;
  }

  Val<> place(const Piece& piece, const Operand& i) const { return positions_(piece.position + i, {piece.row})[0]; }

  /// How far lane i of the vector at `position` lies from its last lane, which is never before the run.
  Val<> from_last_lane(const Val<>& position, int i) const {
    if (deal_.pattern == Deal::Pattern::linear) return positions_.first_stride(0) * (i + 1 - lanes_);
    const auto offset = [&](int lane) { return positions_(position + cycles_ + lane, {position})[0]; };
    return offset(i) - offset(lanes_ - 1);
  }

  static void put(const View<>& tile, const Val<bool>& wanted, const Val<>& place, const Val<>& element) {
    unchecked([&] { tile.write_if(wanted, banked_offset(place, tile.dtype()), element); });
  }

  const Tiling& tiling_;
  const std::vector<i64>& strides_;
  int lanes_;
  Deal deal_;
  Number step_, length_, cycles_, threads_, vectors_, read_start_, fill_start_;
  Division row_of_;
  AxisMap rows_, positions_;
};

}  // namespace

void run_shared_tiles(const Job& job, int staged) {
  const DType index = job.index(), dtype = job.memory(staged).dtype();
  const int group = group_for(job.target);
  const TileModel model = model_of(job, staged, group);
  const Tiling tiling(job, staged, model);

  const Run run = tiling.output_run();
  const int lanes = job.lanes(run.length);
  const std::vector<i64> strides = choose_strides(tiling, model, lanes);
  const std::size_t axes =
      std::max({tiling.input_run().axes.size(), tiling.input_rows().size(), tiling.output_rows().size()});
  const AxisMap::Options maps{index, depth_for(axes, {1, 2, 4, model.axes}), job.operands(), Dividends::small};

  Launch launch("elementwise_tiles");
  Pass pass(launch, job, lanes);
  const TileGrid grid(launch, tiling, strides, maps);
  const Scatter scatter(launch, tiling, strides, maps, model.input_lanes, group);

  const i64 in_row = tiling.vectors(0, run, lanes);
  const Division row_of(launch, index, in_row, Dividends::small);
  const Number vectors_in_row = launch.number(index, in_row);
  const Number vectors = launch.number(index, tiling.volume() / run.length * in_row);

  launch.run(job.client, Grid(tiling.tiles(), group), [&] {
    const Shared<> staged_tile(dtype, banked_offset(model.capacity, dtype));
    const Tile tile = grid.locate(cast(group_id(), index));
    const Val base = tile.origin[0] & (lanes - 1);
    scatter(pass.memory(staged), tile.origin[staged], staged_tile, base);
    sync_group();

    pass.stage(staged, staged_tile, Access::banked);
    const Offsets bases = generate(job.operands(), [&](int i) { return i == staged ? base : constant(0, index); });
    for (Val vector : range(tile.first_row * vectors_in_row + cast(local_id(), index), vectors, group)) {
      const auto [row, i] = row_of.split(vector);
      const Span span = grid.span(tile, grid.row_map()(row, bases));
      pass.run_vector(span, pass.vector_start(span, i));
    }
  });
}

}  // namespace kiln::stdlib
