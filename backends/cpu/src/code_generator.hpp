// Compiles a kernel to an object file for any of the instruction sets.
#pragma once

#include <memory>

#include "kiln/runtime/backend.hpp"

namespace kiln::cpu {

/// Also readies LLVM's targets, which the linker needs too.
std::unique_ptr<CodeGenerator> make_code_generator();

}  // namespace kiln::cpu
