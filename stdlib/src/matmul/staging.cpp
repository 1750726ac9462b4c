#include "staging.hpp"

namespace kiln::stdlib {
namespace {

/// Rows are padded so that the elements that a subgroup reads together, down a column of vectors, lie in different
/// banks.
int pitch_of(int inner, DType dtype) { return inner + std::max(16 / size_of(dtype), 4); }

}  // namespace

StagedFactor::StagedFactor(Launch& launch, const Factor& factor, int rows, int depth, bool is_aligned)
    : memory_(launch.input(factor.stored)),
      transposed_(launch.fixed(factor.transposed)),
      is_aligned_(is_aligned),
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
  const Val thread = cast<i32>(flat_local_id());
  const Val<i64> first_outer = transposed_ ? first_k : first_row, first_inner = transposed_ ? first_row : first_k;

  // Each thread finds its first piece, and how far the tile reaches beyond it; its other pieces differ by constants.
  const Val outer = thread / per_row, inner = thread % per_row * lanes;
  const auto reach = [&](int axis, const Val<i64>& first, int most) {
    return cast<i32>(min(max(source.extent(axis) - first, 0), most));
  };
  const Val outer_left = select(wanted, reach(1, first_outer, outer_), 0) - outer,
            inner_left = reach(2, first_inner, inner_) - inner;
  const Val origin = cast<i64>(batch) * source.stride(0) + cast<i64>(outer) * source.stride(1) +
                     cast<i64>(inner) * source.stride(2) + first_row * source.stride(transposed_ ? 2 : 1) +
                     first_k * source.stride(transposed_ ? 1 : 2);
  const int pitch = pitch_of(inner_, source.dtype());
  const Val slot = (cast<i32>(stage) * outer_ + outer) * pitch + inner;

  std::vector<std::function<void()>> landings;
  for (int first = 0; first < pieces; first += threads) {
    const int down = first / per_row, across = first % per_row * lanes;
    const Val from = origin + source.stride(1) * down + source.stride(2) * across;
    const Val to = slot + (down * pitch + across);
    const Val has_piece = thread < pieces - first, is_inside = (down < outer_left) & (across < inner_left);
    if (is_aligned_ && target().has(Feature::async_copies)) {
      when(has_piece, [&] { async_copy(ring.storage(), to, source.storage(), from, lanes, is_inside); });
    } else {
      const Val loaded = source.storage().read_if(is_inside, from, lanes);
      landings.emplace_back([=] { ring.storage().write_if(has_piece, to, loaded); });
    }
  }
  return [landings] {
    for (const auto& land : landings) land();
  };
}

}  // namespace kiln::stdlib
