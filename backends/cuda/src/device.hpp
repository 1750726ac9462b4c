// One GPU, in its primary context, which Kiln shares with the CUDA runtime and so with the rest of the program.
#pragma once

#include "kiln/runtime/backend.hpp"

namespace kiln::cuda {

std::vector<DeviceInfo> list_devices();
std::unique_ptr<Device> open_device(int index);

}  // namespace kiln::cuda
