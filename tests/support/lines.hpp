// Names for lines of a kernel, so that a test can say which one a report must blame.
//
//   y[0] = x[tagged("read", i)];   ...   CHECK(error.line() == line_of("read"));
#pragma once

#include <map>
#include <string>

#include "kiln/ir/error.hpp"

namespace kiln::test {

inline int& line_of(const std::string& name) {
  static std::map<std::string, int> lines;
  return lines[name];
}

/// "_test.cpp:12", as a message has it.
inline std::string place_of(const std::string& name) { return "_test.cpp:" + std::to_string(line_of(name)); }

template <class T>
T tagged(const std::string& name, T value, Site site = Site::here()) {
  line_of(name) = site.line;
  return value;
}

}  // namespace kiln::test
