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

TileModel model_of(const Job& job, int staged) {
  const double line = job.target.cache_line_bytes;
  const i64 volume =
      power_of_two_below(std::clamp<i64>(job.target.cache_bytes[0], 4 << 10, 64 << 10)) / job.element_bytes(staged);
  return {.volume = volume,
          .capacity = volume,
          .axes = most_axes,
          .input_lanes = 1,
          .output_lanes = 1,
          .granule = job.stride(0, 0) == 1 ? job.target.cache_line_bytes / job.element_bytes(0) : 1,
          .tile_cost = 8 * line,
          .input_run_cost = 4 * line,
          .output_run_cost = 4 * line,
          .shared_granule_cost = 8 * line,
          .split_vector_cost = 0};
}

/// What is moved at once: `rows` places along the output's fastest axis, by `columns` along the input's.
struct Block {
  enum class Kind : int {
    transposed,
    packed_rows,     // transposed, and the rows follow one another in the input, so one read takes several
    packed_columns,  // or so do the columns in the buffer
    straight,        // the input's fastest axis is the output's, and the rows lie along the next
  };

  Kind kind;
  int rows, columns;
};

/// The side of a block: one of a few powers of two, since each makes for other kernels.
int side_for(i64 count, int limit) {
  return count >= limit ? limit : static_cast<int>(power_of_two_below(std::min<i64>(count, most_block_rows)));
}

Block choose_block(const Tiling& tiling, const std::vector<i64>& strides, int across, int lanes) {
  const i64 rows = tiling.extent(0), columns = tiling.extent(across);
  if (across == 0) {
    const bool is_short = columns <= most_interleaved && tiling.extent(1) >= most_interleaved;
    if (is_short) return {Block::Kind::straight, most_interleaved, static_cast<int>(columns)};
    return {Block::Kind::straight, 1, side_for(columns, lanes)};
  }
  const auto stride = [&](int axis) { return tiling.job.stride(tiling.staged, axis); };
  if (columns <= std::min(most_interleaved, lanes) && rows >= lanes && stride(across) == 1 && stride(0) == columns) {
    return {Block::Kind::packed_rows, lanes, static_cast<int>(columns)};
  }
  if (rows <= std::min(most_interleaved, lanes) && columns >= lanes && strides[across] == rows) {
    return {Block::Kind::packed_columns, static_cast<int>(rows), lanes};
  }
  return {Block::Kind::transposed, side_for(rows, std::min(lanes, most_block_rows)), side_for(columns, lanes)};
}

/// The offsets that a map gives, which are the same for every tile, worked out once by each thread.
class OffsetTable {
 public:
  OffsetTable(const AxisMap& map, const Val<>& count, i64 capacity)
      : table_(Shared<>(count.dtype(), {capacity, map.arrays()})), arrays_(map.arrays()) {
    for (Val i : range(count)) unchecked([&] { table_.write({i, 0}, concat(map(i))); });
  }

  Offsets operator[](const Val<>& i) const {
    return unchecked([&] { return generate(arrays_, [&](int array) { return table_.read({i, array}); }); });
  }

 private:
  View<> table_;
  int arrays_;
};

/// The cache lines of a tile's input, in the order of memory. No hardware prefetcher follows so many short runs.
struct InputLines {
  InputLines(Launch& launch, const Tiling& tiling, i64 capacity)
      : capacity(capacity),
        step(tiling.job.stride(tiling.staged, tiling.input_run().axes[0])),
        line(std::max(tiling.job.target.cache_line_bytes / tiling.job.element_bytes(tiling.staged), 1)),
        in_run(tiling.vectors(tiling.staged, tiling.input_run(), line) * std::clamp<i64>(std::abs(step), 1, line)),
        count(launch.number(tiling.job.index(),
                            std::min(capacity, tiling.volume() / tiling.input_run().length * in_run))),
        map(
            launch, {tiling.job.index(), most_axes, 1}, axes(tiling),
            [&](int axis) { return axis == along_run ? in_run : tiling.extent(axis); },
            [&](int, int axis) {
              return axis != along_run ? tiling.job.stride(tiling.staged, axis) : step < 0 ? -line : line;
            }) {}

  static constexpr int along_run = -1;
  static std::vector<int> axes(const Tiling& tiling) {
    std::vector<int> all = tiling.input_rows();
    all.insert(all.begin(), along_run);
    return all;
  }

  i64 capacity, step, line, in_run;
  Number count;
  AxisMap map;
};

/// Prefetches a few lines at a time, amid other work, so that reading memory never stops.
class Prefetcher {
 public:
  Prefetcher(const InputLines& lines, const View<>& memory)
      : memory_(memory),
        count_(lines.count),
        table_(lines.map, count_, lines.capacity),
        origin_(count_),
        next_(count_) {}

  void start(const Val<>& origin) {
    origin_ = origin;
    next_ = 0;
  }
  void advance(int lines) {
    when(next_ + lines <= count_, [&] {
      for (int i = 0; i < lines; ++i) memory_.prefetch(origin_ + table_[next_ + i][0], /*level=*/2);
      next_ += lines;
    });
  }
  void finish() {
    while_loop([&] { return next_ < count_; }, [&] { advance(1); });
  }

 private:
  View<> memory_;
  Val<> count_;
  OffsetTable table_;
  Var<> origin_, next_;
};

/// Fills a staged tile. It is a stack of planes, each spanned by the input's fastest axis and the output's.
class Gather {
 public:
  Gather(Launch& launch, const Tiling& tiling, const std::vector<i64>& strides, int lanes)
      : across_(tiling.input_run().axes[0]),
        down_(across_ == 0 ? 1 : 0),
        block_(launch.fixed(choose_block(tiling, strides, across_, lanes))),
        access_(launch.fixed(access_for(tiling.job.target, tiling.job.stride(tiling.staged, across_), false))),
        rows_(side(launch, tiling, strides, down_)),
        columns_(side(launch, tiling, strides, across_)),
        planes_(launch.number(tiling.job.index(), tiling.volume() / tiling.extent(down_) / tiling.extent(across_))),
        plane_map_(
            launch, {tiling.job.index(), most_axes - 2, 2}, other_axes(tiling),
            [&](int axis) { return tiling.extent(axis); },
            [&](int array, int axis) { return array == 0 ? tiling.job.stride(tiling.staged, axis) : strides[axis]; }) {}

  /// Where each plane lies in the input and in the buffer.
  OffsetTable list_planes(i64 volume) const { return {plane_map_, planes_, volume / 2}; }
  int block_size() const { return block_.rows * block_.columns; }

  void operator()(const View<>& memory, const Val<>& origin, const OffsetTable& planes, const View<>& buffer,
                  const std::function<void()>& after_block) const {
    // The last block along a side is moved back to fit.
    unchecked([&] {
      for (Val plane : range(planes_)) {
        const Offsets offsets = planes[plane];
        const Val from = origin + offsets[0], to = offsets[1];
        for (Val next_row : range(0, rows_.extent, block_.rows)) {
          const Val row = min(next_row, rows_.extent - block_.rows);
          for (Val next_column : range(0, columns_.extent, block_.columns)) {
            const Val column = min(next_column, columns_.extent - block_.columns);
            move_block(memory, from + row * rows_.input_stride + column * columns_.input_stride, buffer,
                       to + row * rows_.buffer_stride + column * columns_.buffer_stride);
            after_block();
          }
        }
      }
    });
  }

 private:
  struct Side {
    Number extent, input_stride, buffer_stride;
  };

  static Side side(Launch& launch, const Tiling& tiling, const std::vector<i64>& strides, int axis) {
    const DType index = tiling.job.index();
    return {launch.number(index, tiling.extent(axis)), launch.number(index, tiling.job.stride(tiling.staged, axis)),
            launch.number(index, strides[axis])};
  }

  std::vector<int> other_axes(const Tiling& tiling) const {
    std::vector<int> axes;
    for (int axis = 0; axis < tiling.job.rank(); ++axis) {
      if (axis != across_ && axis != down_ && tiling.extent(axis) > 1) axes.push_back(axis);
    }
    return axes;
  }

  void move_block(const View<>& memory, const Val<>& from, const View<>& buffer, const Val<>& to) const {
    const int rows = block_.rows, columns = block_.columns;
    const Source source(memory, access_, columns_.input_stride);
    const auto read = [&](int count, int lanes, const Val<>& stride) {
      return generate(count, [&](int i) { return source.read(true, from + stride * i, lanes, Reach::exact); });
    };
    const auto write = [&](const std::vector<Val<>>& vectors, const Val<>& stride) {
      for (int i = 0; i < std::ssize(vectors); ++i) buffer.write(to + stride * i, vectors[i]);
    };
    const auto read_rows = [&] { return read(rows, columns, rows_.input_stride); };
    switch (block_.kind) {
      case Block::Kind::transposed: return write(transpose(read_rows()), columns_.buffer_stride);
      case Block::Kind::packed_rows:
        return write(transpose(read(columns, rows, constant(rows, from.dtype())), rows, columns),
                     columns_.buffer_stride);
      case Block::Kind::packed_columns:
        return write(transpose(read_rows(), rows, columns), constant(columns, from.dtype()));
      case Block::Kind::straight: return write(read_rows(), rows_.buffer_stride);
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
  const TileModel model = model_of(job, staged);
  const Tiling tiling(job, staged, model);
  const i64 volume = model.volume;

  // Rows that are an odd number of lines apart fall in different sets of the cache.
  const i64 length = tiling.output_run().length, rows = tiling.volume() / length;
  const std::vector<i64> strides =
      staged_strides(tiling, length < 2 * line ? length : round_up(length, line) | line, 1);

  Launch launch("elementwise_tiles");

  Pass pass(launch, job, job.lanes(job.target.vector_bytes));
  const TileGrid grid(launch, tiling, strides, {index, most_axes - 1, job.operands()});
  const Gather gather(launch, tiling, strides, lanes);

  const InputLines lines(launch, tiling, 2 * volume / line);

  const i64 groups = std::min<i64>(ceil_div(tiling.tiles(), least_tiles_in_group), groups_for_a_core * target.cores);
  const Number share = launch.number(index, ceil_div(tiling.tiles(), groups));
  const Number tiles = launch.number(index, tiling.tiles()), row_count = launch.number(index, rows);
  launch.run(job.client, Grid(groups, 1), [&] {
    const Shared<> buffer(dtype, 2 * volume, target.cache_line_bytes);
    const OffsetTable planes = gather.list_planes(volume), output_rows(grid.row_map(), row_count, volume / 2);
    const View<> input = pass.memory(staged);
    Prefetcher prefetcher(lines, input);
    // Half of the next tile is fetched while this one is gathered, and the rest while it is written.
    const auto after_block = [&] { prefetcher.advance(ceil_div(gather.block_size(), 2 * line)); };
    const auto after_vector = [&](const Val<>& /*start*/) { prefetcher.advance(ceil_div(pass.lanes(), line)); };
    pass.stage(staged, buffer, Access::shifted);

    const Val first = cast(group_id(), index) * share;
    for (Val number : range(first, min(first + share, tiles))) {
      const Tile tile = grid.locate(number);
      prefetcher.start(grid.locate(number + 1).origin[staged]);
      gather(input, tile.origin[staged], planes, buffer, after_block);
      for (Val row : range(tile.first_row, row_count)) pass.run_span(grid.span(tile, output_rows[row]), after_vector);
      prefetcher.finish();
    }
  });
}

}  // namespace kiln::stdlib
