// From a function in the lowered form to SPIR-V, an instruction at a time. Optimisation is left to the driver.
#pragma once

#include "codegen/binary.hpp"

namespace kiln::vulkan {

Binary translate(const ir::Function& function, const Target& target);

}  // namespace kiln::vulkan
