// The clients that the conformance suite runs on.
//
//   const Client client = each_client();   // every device, and the interpreter on lowered code too
#pragma once

#include <catch2/generators/catch_generators.hpp>

#include "support/devices.hpp"
#include "values.hpp"

namespace kiln::test {

/// The same device, with its target narrowed further.
Client adjusted(const Client& client, const std::function<void(Target&)>& adjust);

/// An interpreter that runs what the passes make, for a target with all the optional features or with none.
Client lowering_interpreter(bool has_features);

/// As `each_device`, and then Vulkan with its optional features masked off, and each `lowering_interpreter`.
Client each_client();

/// What is written to standard output while `action` runs.
std::string standard_output_of(const std::function<void()>& action);

}  // namespace kiln::test
