// A fragment is a grid of tiles of the shape that the target multiplies, so each matrix op that is recorded is one for
// the matrix unit, if there is a unit for its type. This is that grid, and what is done to one tile of it.
#pragma once

#include "../matrix_tile.hpp"
#include "kiln/compiler/matrix.hpp"

namespace kiln {

/// "a 16 x 32 accumulator of f32".
std::string describe_fragment(MatrixUse use, DType dtype, int rows, int columns);

/// Tiles are numbered in row-major order. A single column stands in every column of its tiles.
class Tiling {
 public:
  using Values = Fragment::Values;
  using Tiles = std::vector<Var<Dyn>>;

  /// Refuses what would not be a fragment on every target.
  Tiling(MatrixUse use, DType dtype, int rows, int columns);
  explicit Tiling(const Fragment& of) : Tiling(of.use(), of.dtype(), of.rows(), of.columns()) {}

  int count() const { return rows / tile.rows() * across(); }
  int across() const { return columns == 1 ? 1 : columns / tile.columns(); }
  int top(int i) const { return i / across() * tile.rows(); }
  int left(int i) const { return i % across() * tile.columns(); }

  struct Coordinates {
    Values row, column;
  };
  /// Of each lane of tile i, within the fragment.
  Coordinates coordinates(const Operand& i) const;

  // These go element by element, in a loop over the tiles, which keeps the code small. `corner` is the fragment's.
  /// Calls `f(value, row, column)` on each lane, or for a single column on one copy of each element.
  void for_each(const Tiles& tiles, const std::function<void(Values, Values, Values)>& f) const;
  void load_elements(Tiles& tiles, const AnyView& from, const Index& corner, const std::optional<Operand>& fill) const;
  void store_elements(const Tiles& tiles, const AnyView& to, const Index& corner) const;

  Val<bool> is_inside(const AnyView& view, const Index& corner, detail::Outside outside) const;
  /// Whether the view lies by rows or by columns, as the matrix ops need.
  bool can_move_whole(const AnyView& view, const Index& corner) const;
  // For a tile that is inside such a view.
  Values load_whole(int i, const AnyView& from, const Index& corner) const;
  void store_whole(int i, const AnyView& to, const Index& corner, const Values& values) const;

  /// A tile with each element replaced by the reduction of its row.
  Values reduce_rows(ir::Op op, const Values& values) const;
  /// The same matrix, in the tiles of another use.
  std::vector<Values> rearrange(const std::vector<Values>& tiles, const Tiling& to) const;

  const MatrixTile tile;
  const int rows, columns;

 private:
  Handle transfer(int i, const AnyView& view, const Index& corner, std::optional<Handle> stored) const;
  Values reduce_rows_in_memory(ir::Op op, const Values& values) const;
};

}  // namespace kiln
