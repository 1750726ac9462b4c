#include "kiln/ir/error.hpp"

#include <fmt/format.h>

#include <cstring>

namespace kiln {
namespace {

std::string describe_place(Site site, int column) {
  if (site.file == nullptr) return "";
  if (column == 0) return fmt::format("{}:{}: ", site.file, site.line);
  return fmt::format("{}:{}:{}: ", site.file, site.line, column);
}

}  // namespace

Error::Error(ErrorKind kind, std::string_view cause, Site site, int column)
    : runtime_error(describe_place(site, column).append(cause)),
      kind_(kind),
      line_(site.line),
      column_(column),
      file_length_(site.file != nullptr ? std::strlen(site.file) : 0),
      cause_start_(describe_place(site, column).size()) {}

}  // namespace kiln
