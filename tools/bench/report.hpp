// The table that every benchmark prints, a row at a time: aligned and with ratios, or as tab-separated values.
#pragma once

#include <limits>
#include <string>
#include <vector>

namespace kiln::bench {

inline constexpr double not_measured = std::numeric_limits<double>::quiet_NaN();

enum class Outcome { wrong, right, skipped };

struct Result {
  std::string name;
  std::string group;
  Outcome outcome = Outcome::wrong;
  double kiln_seconds = not_measured;
  double first_call_seconds = not_measured;
  std::string peer = "-";
  double peer_seconds = not_measured;
  double floor_seconds = not_measured;
};

class Report {
 public:
  explicit Report(bool as_tsv) : as_tsv_(as_tsv) {}

  void add(const Result& result);
  /// Prints each group's geometric means and worst rows, unless the output is for a script.
  void summarize() const;

  bool is_empty() const { return results_.empty(); }
  bool has_wrong_rows() const;

 private:
  bool as_tsv_;
  std::vector<Result> results_;
};

}  // namespace kiln::bench
