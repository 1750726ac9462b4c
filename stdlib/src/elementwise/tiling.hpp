// Cuts a pass whose input and output run along different axes into tiles: boxes that hold long runs of both. A run may
// span several axes, so short axes need no case of their own.
#pragma once

#include "job.hpp"

namespace kiln::stdlib {

struct TileLimits {
  i64 volume;        // the most elements in a tile, with each input run rounded up to whole vectors
  int axes;          // the most axes that a tile spans
  int input_lanes;   // the elements in such a vector
  int granule;       // tiles meet at output offsets that are multiples of this, so that no two write one line
  double input_run;  // the wanted elements in an input run, for each in an output run
};

/// Axes that follow one another in memory, fastest first. Only the last may be cut.
struct Run {
  std::span<const int> axes;
  i64 length = 1;
  i64 inner = 1;  // the length without the last axis
};

class Tiling {
 public:
  /// `staged` is the operand that goes through the tile.
  Tiling(const Job& job, int staged, const TileLimits& limits);

  /// Every tile loads a whole box: the last along an axis is moved back to fit.
  i64 extent(int axis) const { return extents_[axis]; }
  /// From one tile to the next. Less than the extent where tiles overlap, to meet at a multiple of the granule.
  i64 step(int axis) const { return steps_[axis]; }
  i64 count(int axis) const { return ceil_div(job.extent(axis) - extent(axis), step(axis)) + 1; }
  bool is_whole(int axis) const { return extent(axis) == job.extent(axis); }
  /// 1 if tiles meet wherever their steps end.
  int granule() const { return granule_; }

  Run input_run() const { return run(Side::input); }
  Run output_run() const { return run(Side::output); }
  /// The tile's other axes, fastest first. Of the output's, only the last may be cut.
  std::vector<int> input_rows() const { return rows(Side::input); }
  std::vector<int> output_rows() const { return rows(Side::output); }
  i64 volume() const;

  /// Whether the operand's runs, in every tile, have their lowest element at a multiple of `multiple`.
  bool is_aligned(int operand, const Run& run, i64 multiple) const;

  const Job& job;
  const int staged;

 private:
  enum class Side : bool { input, output };

  /// The first of a side's axes that is not whole, if the side may still grow, and the elements in those before it.
  struct Front {
    int axis = -1;
    i64 inner = 1;
  };

  const std::vector<int>& order(Side side) const { return side == Side::input ? input_order_ : output_order_; }
  bool continues(Side side, int inner, int outer) const;
  Run run(Side side) const;
  std::vector<int> rows(Side side) const;
  Front front(Side side) const;
  bool try_extent(int axis, i64 extent);
  bool double_front(Side side);
  void settle(const Front& front, i64 multiple);
  void overlap_tiles();

  TileLimits limits_;
  std::vector<int> input_order_, output_order_;
  std::vector<i64> extents_, steps_;
  int granule_ = 1;
};

}  // namespace kiln::stdlib
