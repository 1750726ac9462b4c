// The floor of a launch: the driver's own call, on a kernel that is already loaded.
#pragma once

#include <functional>

/// Each call of the result launches `y[i] += a * x[i]` for `count` floats, in one group. The `cuda` module has it.
extern "C" [[gnu::visibility("default")]] void kiln_bare_launch(void* stream, float a, const void* x, void* y,
                                                                int count, std::function<void()>& launch);
