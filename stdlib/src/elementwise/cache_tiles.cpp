// The CPU's tiled kernel. A thread moves a tile into a buffer that stays in its cache, in blocks that it transposes in
// registers, and then writes the buffer out in whole lines while it prefetches the next tile.

#include <algorithm>
#include <bit>

#include "../support/shuffles.hpp"
#include "tile_grid.hpp"

namespace kiln::stdlib {
namespace {

constexpr int most_axes = 10, most_block_rows = 16, most_interleaved = 8;
constexpr i64 least_tiles_in_group = 4, groups_for_a_core = 4;

/// What is moved at once: `rows` places along the output's fastest axis, by `columns` along the input's.
struct Block {
  int rows, columns;
  int packed_rows = false;     // the rows follow one another in the input, so one read takes several
  int packed_columns = false;  // and so for the columns in the buffer
};

int power_of_two_below(i64 count, int limit) { return static_cast<int>(std::bit_floor(std::min<u64>(count, limit))); }

Block choose_block(const Tiling& tiling, const Staging& staging, int across, int lanes) {
  const i64 rows = tiling.extent(0), columns = tiling.extent(across);
  if (across == 0) return {1, power_of_two_below(columns, lanes), false, true};
  const auto stride = [&](int axis) { return tiling.job.stride(tiling.staged, axis); };
  if (columns <= std::min(most_interleaved, lanes) && rows >= lanes && stride(across) == 1 && stride(0) == columns) {
    return {lanes, static_cast<int>(columns), true, false};
  }
  if (rows <= std::min(most_interleaved, lanes) && columns >= lanes && staging.stride(across) == rows) {
    return {static_cast<int>(rows), lanes, false, true};
  }
  return {power_of_two_below(rows, std::min(lanes, most_block_rows)), power_of_two_below(columns, lanes)};
}

/// The lanes of `vectors`, in order, as vectors of another width. One width divides the other.
std::vector<Val<>> regroup(const std::vector<Val<>>& vectors, int lanes) {
  const int width = vectors[0].lanes();
  return generate(static_cast<int>(vectors.size()) * width / lanes, [&](int i) {
    if (lanes <= width) return lane_range(vectors[i * lanes / width], i * lanes % width, lanes);
    return concat(generate(lanes / width, [&](int part) { return vectors[i * (lanes / width) + part]; }));
  });
}

/// Fills a staged tile. It is a stack of planes, each spanned by the input's fastest axis and the output's.
class Gather {
 public:
  Gather(Launch& launch, const Tiling& tiling, const Staging& staging, int lanes)
      : across_(tiling.input_run().axes[0]),
        down_(across_ == 0 ? 1 : 0),
        block_(launch.fixed(choose_block(tiling, staging, across_, lanes))),
        access_(launch.fixed(access_for(tiling.job.target, tiling.job.stride(tiling.staged, across_), false))),
        rows_(side(launch, tiling, staging, down_)),
        columns_(side(launch, tiling, staging, across_)),
        planes_(launch.number(tiling.job.index(), tiling.volume() / tiling.extent(down_) / tiling.extent(across_))),
        plane_map_(
            launch, {tiling.job.index(), most_axes - 2, 2}, other_axes(tiling),
            [&](int axis) { return tiling.extent(axis); },
            [&](int array, int axis) {
              return array == 0 ? tiling.job.stride(tiling.staged, axis) : staging.stride(axis);
            }) {}

  /// Where each plane lies in the input and in the buffer: the same for every tile.
  View<> list_planes(i64 volume) const {
    const Val<> planes = planes_, zero = constant(0, planes.dtype());
    const Shared<> table(planes.dtype(), volume);
    for (Val plane : range(planes)) unchecked([&] { table.write(2 * plane, concat(plane_map_(plane, {zero, zero}))); });
    return table;
  }

  /// `ahead` is the way from this tile to the next.
  void operator()(const View<>& memory, const Val<>& origin, const Val<>& ahead, const View<>& planes,
                  const View<>& buffer) const {
    // The last block along a side is moved back to fit.
    unchecked([&] {
      for (Val plane : range(planes_)) {
        const Val from = origin + planes[2 * plane], to = planes.read(2 * plane + 1);
        for (Val next_row : range(0, rows_.extent, block_.rows)) {
          const Val row = min(next_row, rows_.extent - block_.rows);
          for (Val next_column : range(0, columns_.extent, block_.columns)) {
            const Val column = min(next_column, columns_.extent - block_.columns);
            move_block(memory, from + row * rows_.input_stride + column * columns_.input_stride, ahead, buffer,
                       to + row * rows_.buffer_stride + column * columns_.buffer_stride);
          }
        }
      }
    });
  }

 private:
  struct Side {
    Number extent, input_stride, buffer_stride;
  };

  static Side side(Launch& launch, const Tiling& tiling, const Staging& staging, int axis) {
    const DType index = tiling.job.index();
    return {launch.number(index, tiling.extent(axis)), launch.number(index, tiling.job.stride(tiling.staged, axis)),
            launch.number(index, staging.stride(axis))};
  }

  std::vector<int> other_axes(const Tiling& tiling) const {
    std::vector<int> axes;
    for (int axis = 0; axis < tiling.job.rank(); ++axis) {
      if (axis != across_ && axis != down_ && tiling.extent(axis) > 1) axes.push_back(axis);
    }
    return axes;
  }

  void move_block(const View<>& memory, const Val<>& from, const Val<>& ahead, const View<>& buffer,
                  const Val<>& to) const {
    const auto [rows, columns, packed_rows, packed_columns] = block_;
    const int width = std::max(rows, columns);
    const int read_lanes = packed_rows ? width : columns, write_lanes = packed_columns ? width : rows;
    const Source source(memory, access_, columns_.input_stride);
    const auto reads = generate(rows * columns / read_lanes, [&](int i) {
      const Val offset = packed_rows ? from + i * width : from + rows_.input_stride * i;
      if ((2) > 0) memory.prefetch(offset + ahead, (2));
      return source.read(true, offset, read_lanes);
    });
    const auto writes = regroup(transpose(regroup(reads, width), rows, columns), write_lanes);
    for (int i = 0; i < std::ssize(writes); ++i) {
      buffer.write(packed_columns ? to + i * width : to + columns_.buffer_stride * i, writes[i]);
    }
  }

  int across_, down_;
  Block block_;
  Access access_;
  Side rows_, columns_;
  Number planes_;
  AxisMap plane_map_;
};

}  // namespace

void run_cache_tiles(const Job& job, int staged) {
  const Target& target = job.target;
  const DType index = job.index(), dtype = job.memory(staged).dtype();
  const int lanes = std::max(target.vector_bytes / size_of(dtype), 1), line = target.cache_line_bytes / size_of(dtype);
  const i64 volume = static_cast<i64>((target.cache_bytes[1] > 0 ? target.cache_bytes[1] / 16384 : 16)) * 1024 /
                     size_of(dtype),
            capacity = 2 * volume;
  const int granule = job.stride(0, 0) == 1 ? target.cache_line_bytes / job.element_bytes(0) : 1;
  const Tiling tiling(job, staged, {volume, most_axes, 1, granule, (1)});

  // Rows that are an odd number of lines apart fall in different sets of the cache.
  const i64 length = tiling.output_run().length, rows = tiling.volume() / length;
  const Staging staging(tiling, length < 2 * line ? length : round_up(length, line) | line);

  Launch launch("elementwise_tiles");
  launch.fixed(volume);
  launch.fixed(int((2)));
  Pass pass(launch, job, job.lanes(job.target.vector_bytes));
  const TileGrid grid(launch, tiling, staging, {index, most_axes - 1, job.operands()});
  const Gather gather(launch, tiling, staging, lanes);

  const i64 groups = std::min<i64>(ceil_div(grid.tiles(), least_tiles_in_group), groups_for_a_core * target.cores);
  const Number share = launch.number(index, ceil_div(grid.tiles(), groups));
  const Number tiles = launch.number(index, grid.tiles()), row_count = launch.number(index, rows);
  launch.run(job.client, Grid(groups, 1), [&] {
    const Shared<> buffer(dtype, capacity, target.cache_line_bytes);
    const View<> planes = gather.list_planes(volume);
    pass.stage(staged, buffer, Access::shifted);
    const Val first = cast(group_id(), index) * share;
    for (Val number : range(first, min(first + share, tiles))) {
      const Tile tile = grid.locate(number);
      const Val ahead = grid.locate(number + 1).origin[staged] - tile.origin[staged];
      gather(pass.memory(staged), tile.origin[staged], ahead, planes, buffer);
      for (Val row : range(tile.first_row, row_count)) pass.run_span(grid.row(tile, row));
    }
  });
}

}  // namespace kiln::stdlib
