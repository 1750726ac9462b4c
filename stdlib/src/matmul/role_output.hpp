// How the role kernel stores a tile. A thread holds pairs of elements from rows far apart, so each subgroup gathers its
// 16 rows in shared memory, a chunk of columns at a time, and sends them on by a bulk copy or, failing that, row by
// row. No subgroup waits for another.
#pragma once

#include "output.hpp"
#include "plan.hpp"

namespace kiln::stdlib {

/// The same elements, with the strides of axes of extent 1 set to ones that bulk copies accept.
Tensor as_bulk_tensor(const Tensor& x);

class RoleOutput {
 public:
  RoleOutput(Launch& launch, const Problem& problem, const Blocking& tile);

  static bool stores_in_bulk(const Tensor& out);
  static i64 scratch_bytes(const Blocking& tile, DType dtype);

  void pass_gate() const { output_.pass_gate(); }
  View<> make_scratch() const;
  /// `sums` is a thread's share of a RoleAccumulator, and `corner` the i32 place of the group's tile.
  void store(const View<>& scratch, const Val<i32>& subgroup, const Corner& corner, const Val<>& sums) const;
  /// Call it before the thread ends.
  void drain() const;

 private:
  struct Chunks {
    Chunks(const Blocking& tile, DType dtype);

    int columns, count;
    int buffers;  // for each subgroup
    int swizzle;
  };

  Val<i32> place_in_chunk(const Val<i32>& row, const Val<i32>& column) const;
  void store_rows(const View<>& scratch, const Val<i32>& start, const Corner& corner) const;

  Output output_;
  DType dtype_;
  int rows_;
  Chunks chunks_;
  std::optional<TiledMemory> map_;
};

}  // namespace kiln::stdlib
