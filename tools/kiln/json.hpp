// The output of `--json`.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace kiln::inspector {

using Json = nlohmann::ordered_json;

inline constexpr int json_version = 1;

/// Prints an object, with the version first. Bytes of a user's text that are not UTF-8 become U+FFFD.
inline void print_json(const Json& object) {
  Json document{{"version", json_version}};
  document.update(object);
  fmt::print("{}\n", document.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace kiln::inspector
