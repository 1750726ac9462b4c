// The backends that this process can reach, and compiling for a target with no device present. A plugin,
// `libkiln-backend-NAME.so`, is found beside the core library or on KILN_BACKEND_PATH, and loaded when first needed.
//
//   const Target hopper = find_target("cuda:sm_90a");
//   std::string ptx = emit(function, hopper, "ptx");
#pragma once

#include "kiln/runtime/backend.hpp"

namespace kiln {

struct BackendStatus {
  std::string name;
  std::string path;                 // of the plugin; empty if the backend was registered in process
  std::vector<DeviceInfo> devices;  // device i is named "NAME:i"
  std::string problem;              // why there are no devices
};

/// Every backend's name. Loads nothing.
std::vector<std::string> backend_names();
/// Loads every backend and asks it for its devices. A plugin that had to be skipped is listed with the reason.
std::vector<BackendStatus> list_backends();
/// Throws `ErrorKind::unavailable` with the reason.
Backend& find_backend(std::string_view name);

/// Of a device that a `Client` has opened, by its `name()`.
DeviceKind device_kind(const std::string& name);
/// What `Client()` opens: KILN_DEVICE, else a real GPU, else the CPU.
std::string default_device();

/// One of a code generator's `targets()`, as "cuda:sm_90a". A backend's name alone gives its first.
Target find_target(std::string_view name);
/// Lowers a function, and gives the binary that the target's devices load.
std::string compile(const ir::Function& function, const Target& target);
/// Lowers a function, and shows it as "ir" or in one of the code generator's `formats()`.
std::string emit(const ir::Function& function, const Target& target, std::string_view format);

}  // namespace kiln
