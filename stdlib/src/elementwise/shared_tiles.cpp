// The GPU's tiled kernel. A group reads a tile along the input's runs, scatters its elements into shared memory in the
// output's order, and writes them along the output's runs: both sides of global memory see only whole vectors.

#include <algorithm>

#include "tile_grid.hpp"

namespace kiln::stdlib {
namespace {

constexpr int sector_bytes = 32;  // the least that memory writes without first reading it

/// The first pitch that fits. Threads write a vector's worth of rows apart, so an odd multiple of 8 spreads them over
/// all banks; a multiple of 4 at least starts each row at a word.
i64 choose_pitch(const Tiling& tiling, i64 capacity) {
  const i64 length = tiling.output_run().length, rows = tiling.volume() / length;
  for (const i64 pitch : {round_up(length, 8) | 8, round_up(length, 4)}) {
    if (pitch * rows <= capacity) return pitch;
  }
  return length;
}

/// Fills a staged tile. Its input runs are cut into vectors, which are dealt out to the threads.
class Scatter {
 public:
  Scatter(Launch& launch, const Tiling& tiling, const Staging& staging, const AxisMap::Options& maps, int lanes,
          int turns)
      : lanes_(launch.fixed(lanes)),
        turns_(launch.fixed(turns)),
        run_(tiling.input_run()),
        is_even_(launch.fixed(tiling.extent(run_.axes[0]) % lanes == 0)),
        access_(launch.fixed(access_for(tiling.job.target, staging.read_stride(run_.axes[0]),
                                        tiling.is_aligned(tiling.staged, run_, lanes)))),
        step_(launch.number(maps.index, staging.read_stride(run_.axes[0]))),
        length_(launch.number(maps.index, run_.length)),
        vectors_(launch.number(maps.index, tiling.volume() / run_.length * ceil_div(run_.length, lanes))),
        read_start_(launch.number(maps.index, staging.read_start)),
        fill_start_(launch.number(maps.index, staging.fill_start)),
        row_of_(launch, maps.index, ceil_div(run_.length, lanes), Dividends::small),
        rows_(
            launch, {maps.index, maps.depth, 2, Dividends::small}, tiling.input_rows(),
            [&](int axis) { return tiling.extent(axis); },
            [&](int array, int axis) { return array == 0 ? staging.read_stride(axis) : staging.fill_stride(axis); }),
        positions_(
            launch, {maps.index, maps.depth, 1, Dividends::small}, run_.axes,
            [&](int axis) { return tiling.extent(axis); }, [&](int, int axis) { return staging.fill_stride(axis); }) {}

  void operator()(const View<>& memory, const Val<>& origin, const View<>& tile) const {
    const Source source(memory, access_, step_);
    const auto piece_of = [&](const auto& turn) {
      const Val vector = cast(local_id() + turn * group_size(), origin.dtype());
      const auto [row, i] = row_of_.split(vector);
      const Offsets offsets = rows_(row, {origin + read_start_, fill_start_});
      const Val position = i * lanes_;
      const Val from = offsets[0] + position * source.step();
      // A run's last vector may reach past the run, though not past the memory.
      const Val last = from + (lanes_ - 1) * source.step();
      const Val<bool> is_inside = is_even_ ? Val(true) : last < cast(memory.size(), origin.dtype());
      const Val wide = is_inside & source.can_read_wide(from, lanes_);
      return Piece{from, offsets[1], position, (vector < vectors_) & wide, (vector < vectors_) & !wide};
    };

    const auto pieces = generate(turns_, piece_of);
    const auto values =
        generate(turns_, [&](int turn) { return source.read(pieces[turn].wide, pieces[turn].from, lanes_); });
    Var<bool> has_narrow = false;
    for (int turn = 0; turn < turns_; ++turn) {
      when(pieces[turn].wide, [&] {
        for (int i = 0; i < lanes_; ++i) put(tile, pieces[turn], i, lane(values[turn], i));
      });
      has_narrow |= pieces[turn].narrow;
    }
    when(has_narrow, [&] {
      for (Val turn : range(turns_)) {
        const Piece piece = piece_of(turn);
        for (Val i : range(select(piece.narrow, min(length_ - piece.position, lanes_), 0))) {
          put(tile, piece, i, unchecked([&] { return memory.read(piece.from + i * source.step()); }));
        }
      }
    });
  }

 private:
  struct Piece {
    Val<> from, row, position;  // its offset in the input, its row's in the tile, and its place in the run
    Val<bool> wide, narrow;     // whether it is read at once, or element by element
  };

  void put(const View<>& tile, const Piece& piece, const Operand& i, const Val<>& element) const {
    const Val place = is_even_ ? positions_(piece.position, {piece.row})[0] + positions_.first_stride(0) * i
                               : positions_(piece.position + i, {piece.row})[0];
    const Val<bool> is_in_run = is_even_ ? Val(true) : piece.position + i < length_;
    unchecked([&] { tile.write_if(is_in_run, banked_offset(place, tile.dtype()), element); });
  }

  int lanes_, turns_;
  Run run_;
  bool is_even_;  // no vector straddles the input's fastest axis
  Access access_;
  Number step_, length_, vectors_, read_start_, fill_start_;
  Division row_of_;
  AxisMap rows_, positions_;
};

}  // namespace

void run_shared_tiles(const Job& job, int staged) {
  const Target& target = job.target;
  const DType index = job.index(), dtype = job.memory(staged).dtype();
  const int threads = (256), vectors_in_flight = (4);
  const int group = std::min(threads, target.max_group_size);
  const int input_lanes = std::max(target.vector_bytes / size_of(dtype), 1);
  const i64 volume = i64{group} * vectors_in_flight * input_lanes, capacity = volume + volume / 4;
  const int granule = job.stride(0, 0) == 1 ? std::max<int>(1, (sector_bytes) / job.element_bytes(0)) : 1;
  const Tiling tiling(job, staged, {volume, 12, input_lanes, granule, (1)});
  const Staging staging(tiling, choose_pitch(tiling, capacity));

  const Run run = tiling.output_run();
  const std::size_t axes =
      std::max({tiling.input_run().axes.size(), tiling.input_rows().size(), tiling.output_rows().size()});
  const AxisMap::Options maps{index, depth_for(axes, {2, 4, 7, 12}), job.operands(), Dividends::small};

  Launch launch("elementwise_tiles");
  Pass pass(launch, job, job.lanes(run.length));
  const TileGrid grid(launch, tiling, staging, maps);
  const Scatter scatter(launch, tiling, staging, maps, input_lanes, vectors_in_flight);

  const i64 lead = tiling.is_aligned(0, run, pass.lanes()) ? 0 : pass.lanes() - 1;
  const i64 in_row = ceil_div(lead + run.length, pass.lanes());
  const Division row_of(launch, index, in_row, Dividends::small);
  const Number vectors_in_row = launch.number(index, in_row);
  const Number vectors = launch.number(index, tiling.volume() / run.length * in_row);

  launch.run(job.client, Grid(grid.tiles(), group), [&] {
    const Shared<> staged_tile(dtype, banked_size(capacity, dtype));
    const Tile tile = grid.locate(cast(group_id(), index));
    scatter(pass.memory(staged), tile.origin[staged], staged_tile);
    sync_group();

    pass.stage(staged, staged_tile, Access::banked);
    for (Val vector : range(tile.first_row * vectors_in_row + cast(local_id(), index), vectors, group)) {
      const auto [row, i] = row_of.split(vector);
      const Span span = grid.row(tile, row);
      pass.run_vector(span, pass.vector_start(span, i));
    }
  });
}

}  // namespace kiln::stdlib
