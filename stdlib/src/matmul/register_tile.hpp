// A small tile of the output that one thread sums in its registers, with plain multiply-adds.
#pragma once

#include "kiln/compiler/dsl.hpp"

namespace kiln::stdlib {

/// Part of a factor: for each k in turn, a vector over the tile's rows, or over its columns.
using Panel = std::vector<Val<>>;

/// Reads `rows` by `depth` elements as vectors of at most `width` along the factor's inner axis, and casts them.
/// `read(row, k, lanes)` gives one such vector, from a place within the panel.
Panel read_panel(bool transposed, int rows, int depth, int width, DType dtype,
                 const std::function<Val<>(int, int, int)>& read);

class RegisterTile {
 public:
  RegisterTile(DType dtype, int rows, int columns);

  void add_product(const Panel& a, const Panel& b);
  Val<> row(int i) const { return sums_[i]; }

 private:
  std::vector<Var<>> sums_;
};

}  // namespace kiln::stdlib
