#include "launch.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "indirect_grid.hpp"
#include "launch_log.hpp"
#include "tensor_state.hpp"

namespace kiln::detail {
namespace {

/// Along one axis. Global ids then still fit an i64.
constexpr i64 most_groups = i64{1} << 50;

/// The tightest of three bounds, so that few grids need a recording of their own.
i64 bound_groups(i64 groups, int group_size, i64 limit) {
  const i64 narrow = std::min<i64>(std::numeric_limits<i32>::max() / group_size, limit);
  return groups <= narrow ? narrow : groups <= limit ? limit : most_groups;
}

/// Writes a spec's kind and fields, with no padding.
char* append_spec(char* key, const ArgumentSpec& spec) {
  *key++ = static_cast<char>(spec.index());
  return std::visit(
      [&]<class Spec>(const Spec& fields) {
        static_assert(std::has_unique_object_representations_v<Spec>);
        std::memcpy(key, &fields, sizeof fields);
        return key + sizeof fields;
      },
      spec);
}

}  // namespace

Launch::Launch(const Client& client, const Call& call, const Grid& grid)
    : call_(call), client(client), context(client.stream().context), grid(grid) {
  arguments.reserve(48);
  key.reserve(1000);
}

bool Launch::finish_binding() {
  describe_grid();
  const bool exclusive = !has_overlap();
  const auto writes_counts = [&](const BoundArgument& a) {
    return a.writable && a.tensor->overlaps(grid.counts->state());
  };
  if (grid.counts && std::ranges::any_of(arguments, writes_counts)) {
    refuse(ErrorKind::invalid_argument, "it may write the counts of its own grid");
  }
  for (BoundArgument& argument : arguments) {
    if (auto* tensor = std::get_if<TensorSpec>(&argument.spec)) tensor->exclusive = exclusive;
  }
  return std::ranges::min(grid.groups.axes) > 0;
}

void Launch::describe_grid() {
  const Target& target = context.target;
  const auto groups = std::span(grid.groups.axes).first(grid.groups.rank);
  const auto sides = std::span(grid.group_size.axes).first(grid.group_size.rank);
  if (std::ranges::min(groups) < 0 || std::ranges::min(sides) < 1) {
    refuse(ErrorKind::invalid_argument, "there is no grid of {} groups of {} threads", fmt::join(groups, " x "),
           fmt::join(sides, " x "));
  }
  i64 threads = 1;
  for (std::size_t axis = 0; axis < sides.size(); ++axis) {
    threads *= std::min<i64>(sides[axis], i64{target.max_group_size} + 1);
    if (threads > target.max_group_size) {
      refuse(ErrorKind::unsupported, "a group of {} threads is past the limit of {} on {}", fmt::join(sides, " x "),
             target.max_group_size, context.name);
    }
    grid_spec.group_shape[axis] = static_cast<int>(sides[axis]);
  }
  for (std::size_t axis = 0; axis < groups.size(); ++axis) {
    if (groups[axis] > most_groups)
      refuse(ErrorKind::unsupported, "{} groups are past the limit of 2^50", groups[axis]);
    grid_spec.max_groups[axis] = bound_groups(groups[axis], grid_spec.group_shape[axis], target.max_groups[axis]);
  }
}

bool Launch::has_overlap() const {
  for (const BoundArgument& written : arguments) {
    if (!written.writable) continue;
    for (const BoundArgument& other : arguments) {
      if (other.tensor != nullptr && &other != &written && written.tensor->overlaps(*other.tensor)) return true;
    }
  }
  return false;
}

const ReadyKernel& Launch::find_kernel(bool has_key) {
  if (!has_key) return context.kernels.find(record_call());

  const std::size_t start = key.size();
  key.resize(start + sizeof grid_spec + arguments.size() * (1 + sizeof(ArgumentSpec)));
  char* end = key.data() + start;
  const auto append = [&](const auto& axes) {
    std::memcpy(end, axes.data(), sizeof axes);
    end += sizeof axes;
  };
  append(grid_spec.group_shape);
  append(grid_spec.max_groups);
  for (const BoundArgument& argument : arguments) end = append_spec(end, argument.spec);
  return context.kernels.find(digest({key.data(), end}), [&] { return record_call(); });
}

ir::Function Launch::record_call() const {
  std::vector<ArgumentSpec> specs;
  specs.reserve(arguments.size());
  for (const BoundArgument& argument : arguments) specs.push_back(argument.spec);
  ++context.kernels.recordings;
  const Kernel kernel{call_.name(), [&](Arguments& taken) { call_.record(taken); }};
  if (grid.counts) return record_indirect(kernel, specs, grid, grid_spec, context.target);
  return record(kernel, specs, grid_spec, context.target);
}

void Launch::check_clusters(const ReadyKernel& kernel) const {
  const std::array<i64, 3>& groups = grid.groups.axes;
  if (groups[0] % kernel.cluster_size != 0) {
    refuse(ErrorKind::invalid_argument, "{} groups along x are not whole clusters of {}", groups[0],
           kernel.cluster_size);
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (groups[axis] <= context.target.max_groups[axis]) continue;
    refuse(ErrorKind::unsupported, "{} groups are past the limit of {}, and a grid of clusters cannot be split",
           groups[axis], context.target.max_groups[axis]);
  }
}

void Launch::run(const ReadyKernel& kernel) {
  if (kernel.cluster_size > 1) check_clusters(kernel);
  if (kernel.module == nullptr) return;
  LaunchLog::note_launch(client.stream(), kernel, grid.groups.axes, arguments);
  dispatch(client.stream(), kernel, grid.groups.axes, arguments, arena_);
}

}  // namespace kiln::detail

namespace kiln {

void Client::launch(const detail::Call& call, const Grid& grid) const {
  detail::Launch launch(*this, call, grid);
  Binder binder(launch);
  if (grid.counts) detail::bind_indirect(binder, grid);
  const bool has_key = call.bind(binder);
  if (launch.finish_binding()) launch.run(launch.find_kernel(has_key));
}

}  // namespace kiln
