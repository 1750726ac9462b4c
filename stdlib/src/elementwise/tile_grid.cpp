#include "tile_grid.hpp"

#include <algorithm>

namespace kiln::stdlib {
namespace {

constexpr int no_axis = -1;

/// The axes, if any, that are cut along the output's runs and across its rows.
std::array<int, 2> cut_axes(const Tiling& tiling) {
  const auto if_cut = [&](int axis) { return tiling.is_whole(axis) ? no_axis : axis; };
  const std::vector<int> rows = tiling.output_rows();
  return {if_cut(tiling.output_run().axes.back()), rows.empty() ? no_axis : if_cut(rows.back())};
}

/// From a tile's number to its offset in each operand, and then its start along each cut axis.
AxisMap map_tiles(Launch& launch, const Tiling& tiling) {
  const Job& job = tiling.job;
  std::vector<int> axes;
  for (int axis = 0; axis < job.rank(); ++axis) {
    if (!tiling.is_whole(axis)) axes.push_back(axis);
  }
  // Tiles that run at about the same time should be neighbours on one side or the other.
  std::ranges::sort(axes, {}, [&](int axis) {
    const i64 nearest = std::min(job.stride(0, axis), std::abs(job.stride(tiling.staged, axis)));
    const int order = (0);
    return std::pair(order == 0   ? nearest
                     : order == 1 ? job.stride(0, axis)
                     : order == 2 ? std::abs(job.stride(tiling.staged, axis))
                                  : nearest * tiling.step(axis),
                     axis);
  });
  const std::array cuts = cut_axes(tiling);
  const auto stride = [&](int array, int axis) {
    const int cut = array - job.operands();
    return tiling.step(axis) * (cut < 0 ? job.stride(array, axis) : cuts[cut] == axis ? 1 : 0);
  };
  const int depth =
      job.target.processor == Processor::gpu ? depth_for(axes.size(), {4, 8}) : depth_for(axes.size(), {8});
  return {launch, {job.index(), depth, job.operands() + 2}, axes, [&](int axis) { return tiling.count(axis); }, stride};
}

}  // namespace

Staging::Staging(const Tiling& tiling, i64 pitch) : tiling_(tiling), strides_(tiling.job.rank()) {
  const auto lay_out = [&](std::span<const int> axes, i64 stride) {
    for (const int axis : axes) {
      strides_[axis] = stride;
      stride *= tiling.extent(axis);
      if (input_stride(axis) >= 0) continue;
      read_start += (tiling.extent(axis) - 1) * input_stride(axis);
      fill_start += (tiling.extent(axis) - 1) * strides_[axis];
    }
  };
  lay_out(tiling.output_run().axes, 1);
  lay_out(tiling.output_rows(), pitch);
}

TileGrid::TileGrid(Launch& launch, const Tiling& tiling, const Staging& staging, const AxisMap::Options& rows)
    : staged_(launch.fixed(tiling.staged)),
      origins_(generate(rows.arrays, [&](int i) { return launch.number(rows.index, tiling.job.offset(i)); })),
      tile_map_(map_tiles(launch, tiling)),
      row_map_(
          launch, rows, tiling.output_rows(), [&](int axis) { return tiling.extent(axis); },
          [&](int i, int axis) { return i == staged_ ? staging.stride(axis) : tiling.job.stride(i, axis); }),
      run_length_(launch.number(rows.index, tiling.output_run().length)),
      run_step_(launch.number(rows.index, tiling.output_run().inner * tiling.step(tiling.output_run().axes.back()))),
      granule_(launch.number(rows.index, tiling.granule())) {
  const Job& job = tiling.job;
  for (int axis = 0; axis < job.rank(); ++axis) tiles_ *= tiling.count(axis);

  const i64 length = tiling.output_run().length;
  const std::array axes = cut_axes(tiling);
  for (const auto& [axis, count] : {std::pair(axes[0], length), std::pair(axes[1], tiling.volume() / length)}) {
    const auto number = [&, is_cut = axis != no_axis](auto value) {
      return launch.number(rows.index, is_cut ? value() : 0);
    };
    cuts_.push_back({number([&] { return job.extent(axis) - tiling.extent(axis); }),
                     number([&] { return count / tiling.extent(axis); }),
                     generate(job.operands(), [&](int i) { return number([&] { return job.stride(i, axis); }); })});
  }
}

Tile TileGrid::locate(const Val<>& number) const {
  Offsets bases(origins_.begin(), origins_.end());
  for (int cut = 0; cut < 2; ++cut) bases.push_back(constant(0, number.dtype()));
  const Offsets mapped = tile_map_(number, bases);
  const std::span starts = std::span(mapped).last(2);

  const auto back = generate(2, [&](int cut) { return max(starts[cut] - cuts_[cut].last_start, 0); });
  const Offsets origin = generate(static_cast<int>(origins_.size()), [&](int i) {
    return mapped[i] - back[0] * cuts_[0].strides[i] - back[1] * cuts_[1].strides[i];
  });
  return {origin, back[1] * cuts_[1].inner, back[0] * cuts_[0].inner, starts[0] == 0, starts[0] >= cuts_[0].last_start};
}

Span TileGrid::row(const Tile& tile, const Val<>& row) const {
  const Offsets origin = row_map_(row, generate(static_cast<int>(origins_.size()), [&](int i) {
                                    return i == staged_ ? constant(0, row.dtype()) : tile.origin[i];
                                  }));
  const auto border = [&](const Val<>& position) {
    return min(position + (-(origin[0] + position) & (granule_ - 1)), run_length_);
  };
  return {origin, select(tile.leads, 0, border(tile.first)), select(tile.ends, run_length_, border(run_step_))};
}

}  // namespace kiln::stdlib
