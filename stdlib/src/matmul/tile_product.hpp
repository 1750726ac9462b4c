// How a group multiplies the tiles that it has staged: on the matrix unit, or with plain multiply-adds.
#pragma once

#include <memory>

#include "output.hpp"
#include "plan.hpp"
#include "register_tile.hpp"

namespace kiln::stdlib {

class TileProduct {
 public:
  virtual ~TileProduct() = default;

  virtual void add(const Val<>& stage) = 0;
  /// The group's whole tile, whose first element is at `corner`.
  virtual void store(const Output& output, const Corner& corner) = 0;
};

/// For a group of 4 or 8 subgroups, and a tile that gives each a multiple of 16 rows and columns.
std::unique_ptr<TileProduct> make_fragment_product(const SharedTiles& a, const SharedTiles& b, const Blocking& tile,
                                                   DType sums);
/// For a group of 16 by 16 threads.
std::unique_ptr<TileProduct> make_register_product(const SharedTiles& a, const SharedTiles& b, const Blocking& tile,
                                                   DType sums);

inline constexpr int register_product_threads = 256;
/// The shared memory that a fragment product takes for itself.
i64 fragment_product_bytes(int subgroups, DType sums);

}  // namespace kiln::stdlib
