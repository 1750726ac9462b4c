// The environment variables that steer the runtime.
#pragma once

#include <cstdlib>
#include <string>

namespace kiln::detail {

/// Empty if it is not set.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace kiln::detail
