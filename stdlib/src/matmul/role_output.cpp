#include "role_output.hpp"

#include <algorithm>

#include "kiln/stdlib/tile.hpp"

namespace kiln::stdlib {
namespace {

constexpr int subgroup_rows = 16;
constexpr int bulk_unit = 16;  // bytes

/// The tallest tiles must leave room for one more stage.
int scratch_row_bytes(const Blocking& tile) { return tile.rows > 128 ? 128 : 256; }

}  // namespace

Tensor as_bulk_tensor(const Tensor& x) {
  const Shape& shape = x.shape();
  Shape strides = x.strides();
  if (shape[2] == 1) strides[2] = 1;
  if (shape[1] == 1) strides[1] = round_up(shape[2], bulk_unit);
  if (shape[0] == 1) strides[0] = round_up(shape[1] * std::abs(strides[1]) + 1, bulk_unit);
  return strides == x.strides() ? x : x.as_strided(shape, strides, x.layout().offset());
}

RoleOutput::Chunks::Chunks(const Blocking& tile, DType dtype)
    : columns(static_cast<int>(power_of_two_in(tile.columns, 128 / size_of(dtype)))),
      count(tile.columns / columns),
      buffers(std::min(count, scratch_row_bytes(tile) / (columns * size_of(dtype)))),
      swizzle(columns * size_of(dtype) > bulk_unit ? columns * size_of(dtype) : 0) {}

// A bulk store writes whole units, so a row must end on one.
bool RoleOutput::stores_in_bulk(const Tensor& out) {
  return out.shape()[2] * size_of(out.dtype()) % bulk_unit == 0 && Tiles::can_take(as_bulk_tensor(out));
}

i64 RoleOutput::scratch_bytes(const Blocking& tile, DType dtype) {
  const Chunks chunks(tile, dtype);
  return i64{tile.rows} * chunks.buffers * chunks.columns * size_of(dtype);
}

RoleOutput::RoleOutput(Launch& launch, const Problem& problem, const Blocking& tile)
    : output_(launch, problem), dtype_(problem.out.dtype()), rows_(tile.rows), chunks_(tile, dtype_) {
  if (launch.fixed(stores_in_bulk(problem.out))) {
    map_ = launch.output(Tiles{as_bulk_tensor(problem.out), subgroup_rows, chunks_.columns, chunks_.swizzle});
  }
}

View<> RoleOutput::make_scratch() const { return Shared<>(dtype_, rows_ * chunks_.buffers * chunks_.columns, 1024); }

Val<i32> RoleOutput::place_in_chunk(const Val<i32>& row, const Val<i32>& column) const {
  // The swizzle of a bulk copy moves on every 128 bytes.
  const int steps = std::max(chunks_.swizzle / bulk_unit, 1);
  return TileLayout::row_major(subgroup_rows, chunks_.columns)
      .swizzled(bulk_unit / size_of(dtype_), steps, 8 / steps)
      .offset(row, column);
}

void RoleOutput::store(const View<>& scratch, const Val<i32>& subgroup, const Corner& corner, const Val<>& sums) const {
  const Val member = cast<i32>(subgroup_local_id());
  const int lanes_per_chunk = chunks_.columns / 2;
  for (int chunk = 0; chunk < chunks_.count; ++chunk) {
    const Corner at{corner.batch, corner.row + subgroup * subgroup_rows, corner.column + chunk * chunks_.columns};
    const Val start = (subgroup * chunks_.buffers + chunk % chunks_.buffers) * (subgroup_rows * chunks_.columns);
    // A tile starts with the first buffer, whichever the one before it ended with.
    if (map_) tile_store_wait(chunk == 0 && chunks_.count % chunks_.buffers != 0 ? 0 : chunks_.buffers - 1);
    sync_subgroup();
    for (int lane = 0; lane < lanes_per_chunk; lane += 2) {
      const Val<i32> row = RoleAccumulator::row(member, lane), column = RoleAccumulator::column(member, lane);
      const Val pair = lane_range(sums, chunk * lanes_per_chunk + lane, 2);
      scratch.write(start + place_in_chunk(row, column),
                    output_.finish({at.batch, at.row + row, at.column + column}, pair));
    }
    if (map_) fence_async();
    sync_subgroup();
    if (!map_) {
      store_rows(scratch, start, at);
      continue;
    }
    when(subgroup_elect(), [&] {
      map_->map().store(scratch, start, at);
      tile_store_commit();
    });
  }
}

void RoleOutput::store_rows(const View<>& scratch, const Val<i32>& start, const Corner& corner) const {
  const Val member = cast<i32>(subgroup_local_id());
  const int across = std::min(chunks_.columns, subgroup_size()), down = subgroup_size() / across;
  const View out = output_.view();
  const Val first_row = member / across, first_column = member % across;
  const Val rows_left = cast<i32>(out.extent(1)) - corner.row - first_row,
            columns_left = cast<i32>(out.extent(2)) - corner.column - first_column;
  const Val origin = cast<i64>(corner.batch) * out.stride(0) + cast<i64>(corner.row + first_row) * out.stride(1) +
                     cast<i64>(corner.column + first_column) * out.stride(2);
  for (int row = 0; row < subgroup_rows; row += down) {
    for (int column = 0; column < chunks_.columns; column += across) {
      out.storage().write_if((row < rows_left) & (column < columns_left),
                             origin + out.stride(1) * row + out.stride(2) * column,
                             scratch[start + place_in_chunk(first_row + row, first_column + column)]);
    }
  }
}

void RoleOutput::drain() const {
  if (map_) tile_store_wait();
}

}  // namespace kiln::stdlib
