// What the tiled kernels share: where a tile lies, and which of the elements that it loads it must write. A tile is
// staged in the output's order, so that writing it is a pass over rows like any other.
#pragma once

#include "pass.hpp"
#include "tiling.hpp"

namespace kiln::stdlib {

/// A tile in the output's order: its runs are dense, and `pitch` apart.
class Staging {
 public:
  Staging(const Tiling& tiling, i64 pitch);

  i64 stride(int axis) const { return strides_[axis]; }

  // The input is read upwards, so along an axis of negative stride the tile is filled from its far end.
  i64 read_stride(int axis) const { return std::abs(input_stride(axis)); }
  i64 fill_stride(int axis) const { return input_stride(axis) < 0 ? -stride(axis) : stride(axis); }
  /// Where reading and filling begin, counted from the tile's first element.
  i64 read_start = 0, fill_start = 0;

 private:
  i64 input_stride(int axis) const { return tiling_.job.stride(tiling_.staged, axis); }

  const Tiling& tiling_;
  std::vector<i64> strides_;
};

struct Tile {
  Offsets origin;         // of the box that it loads, in each operand
  Val<> first_row;        // the rows before this belong to another tile
  Val<> first;            // and so do the positions before this in each run
  Val<bool> leads, ends;  // whether it is the first, and the last, along the output's runs
};

class TileGrid {
 public:
  /// `rows` are the options of the map from a tile's output rows to their offsets.
  TileGrid(Launch& launch, const Tiling& tiling, const Staging& staging, const AxisMap::Options& rows);

  i64 tiles() const { return tiles_; }
  Tile locate(const Val<>& number) const;
  /// The part of a row that the tile writes. The staged input's offsets are those in the staged tile.
  Span row(const Tile& tile, const Val<>& row) const;

 private:
  /// An axis along which the last tile is moved back. With no such axis, `last_start` is 0 and nothing moves.
  struct Cut {
    Number last_start;
    Number inner;  // the positions, or the rows, in one step along it
    std::vector<Number> strides;
  };

  int staged_;
  i64 tiles_ = 1;
  std::vector<Number> origins_;
  AxisMap tile_map_, row_map_;
  std::vector<Cut> cuts_;  // along the output's runs, and across its rows
  Number run_length_, run_step_, granule_;
};

}  // namespace kiln::stdlib
