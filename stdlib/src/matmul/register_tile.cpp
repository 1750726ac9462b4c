#include "register_tile.hpp"

#include <algorithm>

namespace kiln::stdlib {

Panel read_panel(bool transposed, int rows, int depth, int width, DType dtype,
                 const std::function<Val<>(int, int, int)>& read) {
  const int length = transposed ? rows : depth, lanes = std::min(length, width);
  const auto line = [&](int outer) {
    return cast(concat(generate(
                    length / lanes,
                    [&](int i) { return transposed ? read(i * lanes, outer, lanes) : read(outer, i * lanes, lanes); })),
                dtype);
  };
  if (transposed) return generate(depth, line);
  const auto lines = generate(rows, line);
  return generate(depth, [&](int k) { return concat(generate(rows, [&](int row) { return lane(lines[row], k); })); });
}

RegisterTile::RegisterTile(DType dtype, int rows, int columns) {
  sums_.reserve(rows);
  for (int i = 0; i < rows; ++i) sums_.emplace_back(constant(0, dtype, columns));
}

void RegisterTile::add_product(const Panel& a, const Panel& b) {
  for (std::size_t k = 0; k < a.size(); ++k) {
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      const Val factor = lane(a[k], i);
      sums_[i] = is_float(factor.dtype()) ? fma(factor, b[k], sums_[i]) : factor * b[k] + sums_[i];
    }
  }
}

}  // namespace kiln::stdlib
