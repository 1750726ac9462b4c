#include "indirect_grid.hpp"

#include "kiln/compiler/dsl.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln::detail {
namespace {

void leave_if_past_count(const View<Dyn>& counts, int axis, Site site) {
  const Val asked = cast<i64>(counts[axis]);
  const Val most = group_count(axis);
  assert_that({(asked >= 0) & (asked <= most), site}, "the count of an indirect grid is from 0 to its most groups");
  const Val count = assume_uniform(min(max(asked, 0), most));
  when(group_id(axis) >= count, [&] { exit_thread(); });
}

}  // namespace

void bind_indirect(Binder& binder, const Grid& grid) {
  binder.key(number_of<Grid>());
  binder.tensor(*grid.counts, false);
}

ir::Function record_indirect(const Kernel& kernel, std::span<const ArgumentSpec> specs, const Grid& grid,
                             const GridSpec& grid_spec, const Target& target) {
  const int axes = grid.groups.rank;
  const auto guarded_body = [&](Arguments& arguments) {
    const View counts = arguments.tensor();
    for (int axis = 0; axis < axes; ++axis) leave_if_past_count(counts, axis, grid.site);
    kernel.body(arguments);
  };
  ir::Function function = record({kernel.name, guarded_body}, specs, grid_spec, target);
  if (function.cluster_size > 1) {
    fail(ErrorKind::unsupported, grid.site, "kernel '{}': a grid of clusters cannot be indirect", kernel.name);
  }

  // The first `assume_uniform`s are the counts, and what follows the last of them is the kernel's own.
  std::vector<ir::Value> counts;
  ir::walk(function, [&](ir::Value value, ir::Instruction& instruction) {
    if (std::ssize(counts) < axes) {
      if (instruction.op == ir::Op::assume_uniform) counts.push_back(value);
    } else if (instruction.op == ir::Op::group_count && instruction.attribute(ir::Attribute::axis) < axes) {
      instruction = function[counts[instruction.attribute(ir::Attribute::axis)]];
    }
  });
  return function;
}

}  // namespace kiln::detail
