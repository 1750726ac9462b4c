// Formatted errors, for Kiln's own sources and for plugins. Needs {fmt}, so kiln.hpp leaves it out.
//
//   fail(ErrorKind::invalid_argument, "cannot copy {} {} into {}", from.dtype(), from.shape(), to.shape());
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <utility>

#include "kiln/ir/error.hpp"

namespace kiln {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, Site site, fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(kind, fmt::format(cause, std::forward<Args>(args)...), site);
}

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> cause, Args&&... args) {
  fail(kind, Site{}, cause, std::forward<Args>(args)...);
}

enum class DType : std::uint8_t;
struct Scalar;
class Shape;
namespace ir {
struct Type;
enum class Op : std::uint8_t;
}  // namespace ir

template <class T>
concept Printable = std::is_same_v<T, DType> || std::is_same_v<T, Scalar> || std::is_same_v<T, Shape> ||
                    std::is_same_v<T, ir::Type> || std::is_same_v<T, ir::Op>;

}  // namespace kiln

template <kiln::Printable T>
struct fmt::formatter<T> : fmt::formatter<std::string_view> {
  auto format(const T& value, format_context& context) const {
    return formatter<std::string_view>::format(to_string(value), context);
  }
};
