#include "staging.hpp"

namespace kiln::stdlib {
namespace {

/// Rows are padded so that the elements that a subgroup reads together, down a column of vectors, lie in different
/// banks.
int pitch_of(int inner, DType dtype) { return inner + std::max(16 / size_of(dtype), 4); }

}  // namespace

StagedFactor::StagedFactor(Launch& launch, const Factor& factor, int rows, int depth)
    : memory_(launch.input(factor.stored)),
      transposed_(launch.fixed(factor.transposed)),
      is_aligned_(launch.fixed(is_aligned(factor))),
      outer_(transposed_ ? depth : rows),
      inner_(transposed_ ? rows : depth) {}

i64 StagedFactor::tile_bytes(const Factor& factor, int rows, int depth) {
  const DType dtype = factor.stored.dtype();
  return (factor.transposed ? depth * pitch_of(rows, dtype) : rows * pitch_of(depth, dtype)) * size_of(dtype);
}

View<> StagedFactor::make_ring(int stages) const {
  const DType dtype = memory_.view().dtype();
  return Shared<>(dtype, {stages, outer_, pitch_of(inner_, dtype)});
}

std::function<void()> StagedFactor::fetch(const View<>& ring, const Val<>& stage, const Val<>& batch,
                                          const Val<>& first_row, const Val<>& first_k, const Val<bool>& wanted) const {
  const View source = memory_.view();
  const int lanes = is_aligned_ ? 16 / size_of(source.dtype()) : 1;
  const int per_row = inner_ / lanes, pieces = outer_ * per_row, threads = flat_group_size();
  const Val thread = flat_local_id();

  std::vector<std::function<void()>> landings;
  for (int first = 0; first < pieces; first += threads) {
    // With the thread's share of the place apart from the round's, the rounds differ by constants.
    const Val outer = thread / per_row + first / per_row, inner = (thread % per_row + first % per_row) * lanes;
    const Corner from{batch, (transposed_ ? first_k : first_row) + outer, (transposed_ ? first_row : first_k) + inner};
    const Corner to{stage, outer, inner};
    const Val has_piece = thread < pieces - first;
    if (is_aligned_ && target().has(Feature::async_copies)) {
      const auto offset = [](const View<>& view, const Corner& at) {
        return cast<i64>(at.batch) * view.stride(0) + at.row * view.stride(1) + at.column;
      };
      when(has_piece, [&] {
        async_copy(ring.storage(), offset(ring, to), source.storage(), offset(source, from), lanes,
                   wanted & source.contains(from));
      });
    } else {
      const Val loaded = read_lanes(source, from, lanes, true, wanted & has_piece);
      landings.emplace_back([=] { ring.write_if(has_piece, to, loaded); });
    }
  }
  return [landings] {
    for (const auto& land : landings) land();
  };
}

}  // namespace kiln::stdlib
