// What a kernel promises the compiler, and what it tells its author.
//
//   assert_that(count[i] >= 0, "counts are never negative");
//   when(global_id() == 0, [&] { print("first value: {}", x[0]); });
#pragma once

#include <span>
#include <string_view>

#include "kiln/compiler/value.hpp"

namespace kiln {

/// Unless `ok`, the stream's next wait throws with this message and line. The kernel goes on.
void assert_that(const Operand& ok, std::string_view message = "assertion failed");

/// Promises that a fact holds. If it does not, anything may happen, except on the interpreter, which reports it.
void assume(const Operand& fact);

/// Text with a `{}` for each value, and the place where it was written.
struct PrintFormat {
  template <class Text>
    requires std::is_convertible_v<Text, std::string_view>
  PrintFormat(const Text& text, Site site = Site::here()) : text(text), site(site) {}

  std::string_view text;
  Site site;
};

namespace detail {
void print(const PrintFormat& format, std::span<const Operand> values);
Handle assume_uniform(const Operand& value, ir::Uniformity over);
}  // namespace detail

/// Writes a line to the host's standard output, by the stream's next wait.
template <AnyValue... Vs>
void print(const PrintFormat& format, const Vs&... values) {
  detail::print(format, std::array<Operand, sizeof...(Vs)>{Operand(values, format.site)...});
}

/// The value, with a promise that the whole group agrees on it.
template <DeviceValue V>
ValOf<V> assume_uniform(const V& value, Site site = Site::here()) {
  return ValOf<V>(detail::assume_uniform({value, site}, ir::Uniformity::group));
}

template <DeviceValue V>
ValOf<V> assume_subgroup_uniform(const V& value, Site site = Site::here()) {
  return ValOf<V>(detail::assume_uniform({value, site}, ir::Uniformity::subgroup));
}

}  // namespace kiln
