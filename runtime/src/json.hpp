// JSON as the runtime writes it.
#pragma once

#include <nlohmann/json.hpp>

namespace kiln::detail {

using Json = nlohmann::json;

/// One line. Users' names need not be UTF-8, so a bad byte is replaced and not refused.
inline std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace kiln::detail
