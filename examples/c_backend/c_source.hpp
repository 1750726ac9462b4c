// Lowered IR as C. Each thread is a coroutine whose values live in a struct, so a barrier is a return to the scheduler,
// and a shuffle reads a neighbour's struct.
#pragma once

#include <kiln/ir/function.hpp>
#include <string>

namespace c_backend {

/// The type of `run_grid`, the one symbol of the source. It is false if there is no memory for the threads.
using RunGrid = bool(const std::byte* arguments, const kiln::u32* groups);

std::string c_source(const kiln::ir::Function& function, const kiln::Target& target);

}  // namespace c_backend
