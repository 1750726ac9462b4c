// The text form, `.kir`. It round-trips; docs/ir.md has the grammar.
//
//   Function copy = parse(print(function), "copy.kir");
//   assert(digest(copy) == digest(function));
#pragma once

#include "kiln/ir/digest.hpp"
#include "kiln/ir/function.hpp"

namespace kiln::ir {

inline constexpr int text_version = 1;
inline constexpr std::size_t max_text_bytes = 256 << 20;

enum class Sites : bool { omit, keep };

std::string print(const Function& function, Sites sites = Sites::omit);

/// Reads and verifies a function. An instruction that names no site has its own line of `file_name` as its site.
Function parse(std::string_view text, std::string_view file_name = "<text>");

/// A number in decimal, or its bits in hexadecimal, if the type holds it.
std::optional<Scalar> parse_number(std::string_view text, DType dtype);

/// Equal for functions that print alike.
Digest digest(const Function& function, Sites sites = Sites::omit);

/// `text` in double quotes, with the text form's escapes.
std::string quote(std::string_view text);

}  // namespace kiln::ir
