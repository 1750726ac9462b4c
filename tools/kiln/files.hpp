// The files that the inspector is given, and errors that point into them.
#pragma once

#include <string>
#include <vector>

#include "kiln/ir/function.hpp"

namespace kiln::inspector {

/// Refuses, without reading it whole, a file of more than `max_bytes`.
std::string read_file(const std::string& path, std::size_t max_bytes);
/// A file that was there stays as it was if this fails.
void write_file(const std::string& path, std::string_view bytes);

ir::Function read_kernel(const std::string& path);

/// The lines of a source file, without their ends; none if it is not a file that can be read.
std::vector<std::string> source_lines(const std::string& path);

/// The error's message; then, if it names a line that can be read, that line with a caret under the column.
std::string explain(const Error& error);

}  // namespace kiln::inspector
