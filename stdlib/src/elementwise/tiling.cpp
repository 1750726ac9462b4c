#include "tiling.hpp"

#include <algorithm>
#include <numeric>

namespace kiln::stdlib {

Tiling::Tiling(const Job& job, int staged, const TileLimits& limits)
    : job(job), staged(staged), limits_(limits), output_order_(job.rank()), extents_(job.rank(), 1) {
  std::iota(output_order_.begin(), output_order_.end(), 0);
  input_order_ = output_order_;
  // A stride of 0 wraps round, so broadcast axes come last.
  std::ranges::sort(input_order_, {}, [&](int axis) {
    return std::pair(static_cast<u64>(std::abs(job.stride(staged, axis))) - 1, axis);
  });

  for (bool grew = true; grew;) {
    const bool input_lags = input_run().length < output_run().length * limits.input_run;
    grew =
        double_front(input_lags ? Side::input : Side::output) || double_front(input_lags ? Side::output : Side::input);
  }
  const Front input = front(Side::input), output = front(Side::output);
  settle(input, limits.input_lanes);
  if (output.axis != input.axis) settle(output, limits.granule);
  steps_ = extents_;
  overlap_tiles();
}

i64 Tiling::volume() const { return std::reduce(extents_.begin(), extents_.end(), i64{1}, std::multiplies()); }

bool Tiling::continues(Side side, int inner, int outer) const {
  const auto follows = [&](int operand) {
    const i64 expected = job.stride(operand, inner) * job.extent(inner), stride = job.stride(operand, outer);
    return stride == expected || (operand == staged && stride == -expected);
  };
  if (side == Side::input) return follows(staged);
  // The other inputs are read along with the output, so its runs must suit them too.
  for (int operand = 0; operand < job.operands(); ++operand) {
    if (operand != staged && !follows(operand)) return false;
  }
  return true;
}

Run Tiling::run(Side side) const {
  const std::span<const int> axes = order(side);
  Run run{axes.first(1), extent(axes[0])};
  for (const int next : axes.subspan(1)) {
    const int last = run.axes.back();
    if (!is_whole(last) || extent(next) == 1 || !continues(side, last, next)) break;
    run = {axes.first(run.axes.size() + 1), run.length * extent(next), run.length};
  }
  return run;
}

std::vector<int> Tiling::rows(Side side) const {
  std::vector<int> axes(order(side).begin() + std::ssize(run(side).axes), order(side).end());
  std::erase_if(axes, [&](int axis) { return extent(axis) == 1; });
  std::ranges::stable_partition(axes, [&](int axis) { return is_whole(axis); });
  return axes;
}

bool Tiling::is_aligned(int operand, const Run& run, i64 multiple) const {
  i64 lowest = job.offset(operand), moves = 0;
  for (int axis = 0; axis < job.rank(); ++axis) {
    const i64 stride = job.stride(operand, axis);
    lowest += std::min<i64>(stride, 0) * (job.extent(axis) - 1);
    if (std::ranges::find(run.axes, axis) == run.axes.end()) {
      moves |= stride;
    } else if (!is_whole(axis)) {
      moves |= step(axis) * stride | (job.extent(axis) - extent(axis)) * stride;
    }
  }
  return (lowest | moves) % multiple == 0;
}

Tiling::Front Tiling::front(Side side) const {
  i64 inner = 1;
  for (const int axis : order(side)) {
    // Stopping at a gap in the output leaves at most one cut axis among its rows.
    if (side == Side::output && axis > 0 && !continues(side, axis - 1, axis)) break;
    if (!is_whole(axis)) return {axis, inner};
    inner *= extent(axis);
  }
  return {};
}

bool Tiling::try_extent(int axis, i64 extent) {
  const i64 before = std::exchange(extents_[axis], extent);
  const i64 run = input_run().length;
  const bool fits = volume() / run * round_up(run, limits_.input_lanes) <= limits_.volume &&
                    job.rank() - std::ranges::count(extents_, 1) <= limits_.axes;
  if (!fits) extents_[axis] = before;
  return fits;
}

bool Tiling::double_front(Side side) {
  const int axis = front(side).axis;
  return axis >= 0 && try_extent(axis, std::min(2 * extent(axis), job.extent(axis)));
}

/// Gives a cut axis what room is left, then evens out its tiles, in runs that are a multiple of `multiple` if it can.
void Tiling::settle(const Front& front, i64 multiple) {
  const int axis = front.axis;
  if (axis < 0) return;
  const i64 total = job.extent(axis);
  i64 most = std::min(total, limits_.volume / (volume() / extent(axis)));
  while (most > extent(axis) && !try_extent(axis, most)) most -= ceil_div(most - extent(axis), 2);
  if (is_whole(axis)) return;

  i64 unit = multiple / std::gcd(multiple, front.inner);
  while (unit > extent(axis)) unit /= 2;
  const i64 tiles = ceil_div(total, extent(axis) / unit * unit);
  extents_[axis] = round_up(ceil_div(total, tiles), unit);
}

/// Where output runs start between granules, each tile loads enough of the next to finish its last granule.
void Tiling::overlap_tiles() {
  const Run run = output_run();
  const int axis = run.axes.back();
  if (is_whole(axis) || axis == input_run().axes.back() || is_aligned(0, run, limits_.granule)) return;
  const i64 overlap = ceil_div(limits_.granule - 1, run.inner);
  if (4 * overlap > extent(axis)) return;
  granule_ = limits_.granule;
  steps_[axis] -= overlap;
  steps_[axis] = ceil_div(job.extent(axis) - overlap, count(axis));
  extents_[axis] = steps_[axis] + overlap;
}

}  // namespace kiln::stdlib
