// What `--target` means.
#pragma once

#include <string>

#include "kiln/ir/target.hpp"

namespace kiln::inspector {

/// `name` is a target ("cuda:sm_90a"), a device ("cuda:1") or a backend, which means its first device if it has one.
/// With no name: the default device, or if that cannot emit `format`, the first backend that can.
Target choose_target(const std::string& name, const std::string& format = "ir");

}  // namespace kiln::inspector
