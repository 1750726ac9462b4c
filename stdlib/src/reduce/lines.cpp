#include "lines.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "../support/source.hpp"

namespace kiln::stdlib {
namespace {

constexpr int input = static_cast<int>(Place::input), full = static_cast<int>(Place::full), places = 3;

/// A thread adds at most this many values one after another, which bounds the rounding error of a long sum.
constexpr i64 longest_chain = 2048;

i64 bit_floor(i64 count) { return static_cast<i64>(std::bit_floor(static_cast<u64>(std::max<i64>(count, 1)))); }
i64 bit_ceil(i64 count) { return static_cast<i64>(std::bit_ceil(static_cast<u64>(count))); }

Shape without(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

}  // namespace

LinePlan::LinePlan(const Tensor& x, int axis, Use use)
    : memory(memory_under(x)),
      length(x.shape()[axis]),
      kept_shape_(without(x.shape(), axis)),
      origin_(x.layout().offset() - memory.layout().offset()) {
  const Layout whole = Layout::row_major(x.shape()), kept = Layout::row_major(kept_shape_);
  const Shape strides = without(x.strides(), axis);
  steps_ = {x.strides()[axis], whole.strides()[axis], kept.size()};

  // A stride of 0 wraps round, so broadcast axes count as the slowest.
  const auto slowness = [](i64 stride) { return static_cast<u64>(std::abs(stride)) - 1; };
  Shape order = strides;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](i64 i) { return slowness(strides[i]); });
  others_ = {
      Layout(kept_shape_, strides).permute(order),
      use == Use::scan ? Layout(kept_shape_, without(whole.strides(), axis)).permute(order) : kept.permute(order),
      kept.permute(order)};
  merge_axes(others_);

  const Target& target = x.client().target();
  deal.is_along = rank() == 0 || (length > 1 && slowness(steps_[input]) <= slowness(stride(input, 0)));
  choose_lanes(target, use);
  choose_team(target, use);
  choose_parts(target);
}

bool LinePlan::holds_vectors(int place) const {
  if (lane_stride(place) != 1) return false;
  i64 offsets = (place == input ? origin_ : 0) | (deal.is_along ? length : extent(0) | steps_[place]);
  for (int axis = deal.is_along ? 0 : 1; axis < rank(); ++axis) offsets |= stride(place, axis);
  return deal.is_ragged || offsets % deal.lanes == 0;
}

void LinePlan::choose_lanes(const Target& target, Use use) {
  if (lane_stride(input) != 1) return;
  deal.is_ragged = target.has(Feature::unaligned_vectors);
  const i64 room = deal.is_along ? length : extent(0);
  deal.lanes = std::min<i64>(std::max(target.vector_bytes / size_of(memory.dtype()), 1), bit_floor(room));
  while (deal.lanes > 1 && !(holds_vectors(input) && (use == Use::reduction || holds_vectors(full)))) deal.lanes /= 2;
  deal.is_ragged = deal.is_ragged && deal.lanes > 1;
}

void LinePlan::choose_team(const Target& target, Use use) {
  const bool is_gpu = target.processor == Processor::gpu;
  const i64 vectors = ceil_div(length, deal.reach());
  // Narrow reads are more, to keep as many bytes on their way.
  const int bytes = deal.lanes * size_of(memory.dtype());
  const i64 in_flight = is_gpu ? std::clamp<int>((64) / bytes, 4, (16)) : 8;
  if (is_gpu) {
    deal.group = std::min(256, target.max_group_size);
    const i64 largest = use == Use::reduction ? deal.group : deal.is_along ? target.subgroup_size : 1;
    const i64 wanted =
        deal.is_along
            ? std::max(bit_floor(vectors / in_flight), std::min<i64>(bit_floor(vectors / (2)), target.subgroup_size))
            : std::min(bit_floor(vectors / in_flight),
                       deal.group / std::min<i64>(bit_ceil(ceil_div(extent(0), deal.lanes)), (target.subgroup_size)));
    deal.team = std::min(wanted, largest);
  }
  // Across lines, a CPU's prefetcher needs long pieces of each row.
  const bool goes_wide = !is_gpu && !deal.is_along && extent(0) >= in_flight * deal.lanes;
  deal.steps = goes_wide ? 1 : std::min(in_flight, bit_ceil(ceil_div(vectors, deal.team)));
  deal.lines = in_flight / deal.steps;
}

void LinePlan::choose_parts(const Target& target) {
  const i64 round = deal.team_reach() * deal.steps, rounds = ceil_div(length, round);
  // A GPU wants several waves of groups, so that the last is a small share of them.
  const bool is_gpu = target.processor == Processor::gpu;
  const i64 wanted_groups = target.cores * (is_gpu ? (32) : 4), least_rounds = is_gpu ? (4) : 256;
  const i64 to_fill = std::min(wanted_groups / groups(), rounds / least_rounds);
  part_length_ = round * ceil_div(rounds, std::max(to_fill, ceil_div(rounds * deal.steps, longest_chain)));
  parts = ceil_div(length, part_length_);
}

Tensor LinePlan::make_partials(DType dtype) const {
  Shape shape = kept_shape_;
  shape.insert(shape.begin(), parts);
  return memory.client().empty(dtype, shape);
}

Lines::Lines(Launch& launch, const LinePlan& plan)
    : deal(launch.fixed(plan.deal)),
      index(launch.fixed(index_type(std::max(plan.memory.size(), plan.others_[0].size() * plan.length)))),
      plan_(plan),
      arrays_(generate(places,
                       [&](int place) {
                         return Array{launch.number(index, plan.steps_[place]),
                                      launch.number(index, plan.lane_stride(place)),
                                      launch.fixed(plan.holds_vectors(place))};
                       })),
      origin_(launch.number(index, plan.origin_)),
      count_(launch.number(index, plan.count())),
      length_(launch.number(index, plan.length)),
      part_length_(launch.number(index, plan.part_length_)),
      columns_(launch.number(index, plan.extent(0))),
      map_(
          launch, {index, depth_for(plan.rank(), {1, 2, 4, 8}), places + 1},
          generate(plan.rank(), [](int axis) { return axis; }),
          [&](int axis) { return ceil_div(plan.extent(axis), axis == 0 ? deal.breadth() : 1); },
          [&](int array, int axis) {
            const i64 stride = array < places ? plan.stride(array, axis) : axis == 0 ? -1 : 0;
            return axis == 0 ? stride * deal.breadth() : stride;
          }) {}

Val<> Lines::member() const { return cast(local_id() / deal.team_stride() % deal.team, index); }

Line Lines::line(int which) const {
  const int teams = deal.group / deal.team;
  const Val team = deal.is_along ? local_id() / deal.team : local_id() % teams;
  const Val number = cast((group_id(0) * deal.lines + which) * teams + team, index);
  const Val zero = constant(0, index);
  const Offsets offsets = map_(number, {origin_, zero, zero, columns_});
  return {number < count_, offsets, offsets[places]};
}

Val<> Lines::part() const { return cast(group_id(1), index); }

Val<bool> Lines::mask(const Line& line, const Val<>& position) const {
  if (!deal.is_ragged) return line.exists & (position < end());
  const Val room = deal.is_along ? end() - position : select(position < end(), line.columns, 0);
  return iota(deal.lanes, index) < select(line.exists, room, 0);
}

Val<bool> Lines::mask(const Line& line) const { return deal.is_along ? line.exists : mask(line, start()); }

template <class F>
auto Lines::for_pieces(Place place, const Val<bool>& mask, const Line& line, const Val<>& position, F access) const {
  const Array& array = arrays_[static_cast<int>(place)];
  const int lanes = place == Place::kept ? deal.breadth() : deal.lanes;
  const Val offset = line.offsets[static_cast<int>(place)] + position * array.step;
  return unchecked([&] {
    if (array.holds_vectors) return std::vector{access(mask, align_down(offset, deal.is_ragged ? 1 : lanes), 0, lanes)};
    return generate(lanes, [&](int i) {
      return access(mask.lanes() == 1 ? mask : lane(mask, i), offset + array.lane_stride * i, i, 1);
    });
  });
}

Val<> Lines::read(Place place, const Memory& from, const Val<bool>& mask, const Line& line,
                  const Val<>& position) const {
  return concat(
      for_pieces(place, mask, line, position, [&](const Val<bool>& wanted, const Val<>& offset, int, int lanes) {
        return from.view().read_if(wanted, offset, lanes);
      }));
}

void Lines::write(Place place, const Memory& to, const Val<bool>& mask, const Line& line, const Val<>& position,
                  const Val<>& value) const {
  const Val element = cast(value, to.view().dtype());
  for_pieces(place, mask, line, position, [&](const Val<bool>& wanted, const Val<>& offset, int first, int lanes) {
    to.view().write_if(wanted, offset, lane_range(element, first, lanes));
    return lanes;
  });
}

}  // namespace kiln::stdlib
