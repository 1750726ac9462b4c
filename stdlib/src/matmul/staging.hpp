// A ring of tiles of one factor in shared memory, which all the threads of a group fill together.
#pragma once

#include "output.hpp"

namespace kiln::stdlib {

class StagedFactor {
 public:
  /// A tile is `rows` of m or n by `depth` of k.
  StagedFactor(Launch& launch, const Factor& factor, int rows, int depth, bool is_aligned);

  static i64 tile_bytes(const Factor& factor, int rows, int depth);
  static bool is_aligned(const Factor& factor) { return factor.has_vectors_of(16 / size_of(factor.stored.dtype())); }

  bool transposed() const { return transposed_; }
  /// Declares the ring: [stage, outer, inner], oriented as the factor is stored.
  View<> make_ring(int stages) const;

  /// Starts to bring in a tile, or zeros if it is not `wanted`, and returns what finishes the job. Work that is
  /// recorded in between hides the loads. After that, the tile is there once its batch of asynchronous copies has been
  /// waited for.
  [[nodiscard]] std::function<void()> fetch(const View<>& ring, const Val<>& stage, const Val<>& batch,
                                            const Val<>& first_row, const Val<>& first_k,
                                            const Val<bool>& wanted) const;

 private:
  Memory memory_;
  bool transposed_, is_aligned_;
  int outer_, inner_;
};

}  // namespace kiln::stdlib
