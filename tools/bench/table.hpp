// The two forms of workload table: tab-separated, under a header that names the columns in any order.
//
//   name  group  from  to   shape  strides  offset
//   name  group  in    out  batch  m  n  k  layout
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "peers/peer.hpp"

namespace kiln::bench {

struct Row {
  std::string name;
  std::string group;
  std::variant<Copy, Product> work;
};
using Table = std::vector<Row>;

/// Errors name `file_name`, the line and the column.
Table parse_table(std::string_view text, const std::string& file_name);
/// All rows are of one form.
std::string to_string(const Table& table);

/// Fresh tables with the groups of those in `workloads/`, for checking that no tuning depends on a shape.
Table random_copies(u64 seed);
Table random_products(u64 seed);

}  // namespace kiln::bench
