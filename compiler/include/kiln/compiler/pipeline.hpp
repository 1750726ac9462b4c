// From recorded IR to the lowered form that backends take; docs/ir.md says what that form promises.
//
//   ir::Function lowered = lower(function, target, [](std::string_view pass, const ir::Function& after) {
//     std::cout << pass << '\n' << ir::print(after);
//   });
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "kiln/ir/function.hpp"

namespace kiln {

using PassObserver = std::function<void(std::string_view pass, const ir::Function& after)>;

/// Refuses a function that the target cannot run, and names the feature or the limit. Reports name instructions by
/// their handles in `function`. The result is numbered in program order; it keeps of its arguments' specs only
/// `writable` and `exclusive`, so launches that would get the same code have the same digest.
ir::Function lower(ir::Function function, const Target& target, const PassObserver& observer = {});

/// In the order they run. A pass that runs again has a number from then on: "fold", "fold.2".
std::vector<std::string> pass_names();

/// Whether the function may be launched with more groups than the target takes at once. Then its lowered form reads
/// the implicit arguments `first_group` and `all_groups`, as i64, and the runtime launches the grid in parts.
bool has_split_grid(const ir::Function& function, const Target& target);

}  // namespace kiln
