// This machine's processor as a device. Its queues run each command on the spot.
#pragma once

#include "kiln/runtime/backend.hpp"

namespace kiln::cpu {

std::unique_ptr<Device> open_device();

}  // namespace kiln::cpu
