// What one matrix op works on, and where docs/ir.md's standard layout puts its elements. The DSL cuts fragments into
// such tiles, and lower_matrices takes them apart.
#pragma once

#include <algorithm>

#include "kiln/compiler/subgroup.hpp"

namespace kiln {

struct MatrixTile {
  ir::MatrixUse use;
  DType dtype;
  int m, n, k;

  int rows() const { return use == ir::MatrixUse::b ? k : m; }
  int columns() const { return use == ir::MatrixUse::a ? k : n; }
  int lanes() const { return rows() * columns() / subgroup_size(); }
  ir::Type type() const { return {dtype, lanes()}; }

  // The standard layout takes a `b` transposed, so it speaks of lines, and of places along them.
  bool is_transposed() const { return use == ir::MatrixUse::b; }
  int lines() const { return is_transposed() ? columns() : rows(); }
  int line_length() const { return is_transposed() ? rows() : columns(); }

  /// The neighbouring elements that a thread holds.
  int run() const {
    return use == ir::MatrixUse::accumulator ? 2 : std::max(std::min(4 / size_of(dtype), line_length() / 4), 1);
  }
  static int block_lines() { return subgroup_size() / 4; }
  /// Each thread holds this many places of this many lines.
  int held_lines() const { return lines() / block_lines(); }
  int held_places() const { return line_length() / 4; }

  // Which of its thread's lines and places a lane holds, and the reverse.
  int held_line(int lane) const { return lane / run() % held_lines(); }
  int held_place(int lane) const { return lane / run() / held_lines() * run() + lane % run(); }
  int lane_at(int line, int place) const { return (place / run() * held_lines() + line) * run() + place % run(); }

  // Where those lie in the tile for thread 0. Thread t's are t/4 lines and t%4 runs further on.
  static int line_of(int held) { return held * block_lines(); }
  int place_of(int held) const { return held / run() * 4 * run() + held % run(); }

  std::vector<int> lanes_of_line(int line) const {
    return generate(held_places(), [&](int place) { return lane_at(line, place); });
  }
};

}  // namespace kiln
