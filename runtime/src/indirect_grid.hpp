// Grids whose size is read from a buffer, on any backend and with no wait: the most groups are launched, and those past
// the counts leave at once.
#pragma once

#include "kiln/runtime/client.hpp"

namespace kiln::detail {

/// Makes the counts the launch's first argument.
void bind_indirect(Binder& binder, const Grid& grid);

/// As `record`, for specs that start with that of the counts. The kernel's `group_count` gives the counts.
ir::Function record_indirect(const Kernel& kernel, std::span<const ArgumentSpec> specs, const Grid& grid,
                             const GridSpec& grid_spec, const Target& target);

}  // namespace kiln::detail
