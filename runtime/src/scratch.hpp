// Stand-ins for a tuning problem's tensors, with the same layouts, alignments and overlaps, so that trials touch
// nothing of the caller's and see the inputs as they were at the call.
#pragma once

#include "kiln/runtime/autotune.hpp"

namespace kiln::detail {

class Scratch {
 public:
  /// Enqueues the copies of the inputs on the caller's stream. The stand-ins belong to `client`.
  Scratch(const TuningProblem& original, const Client& client);

  const TuningProblem& problem() const { return problem_; }
  /// Gives the outputs the values that every trial starts from.
  void reset() const;
  /// Copies of the outputs as they are now.
  std::vector<Tensor> results() const;
  /// Whether the outputs are those results: to the bit for integers, and up to the order of sums for floats.
  bool agrees_with(const std::vector<Tensor>& results) const;

 private:
  struct Restore {
    Tensor from, to;
  };

  TuningProblem problem_;
  std::vector<Restore> restores_;  // memory that is both read and written
  std::vector<Tensor> pure_outputs_;
};

}  // namespace kiln::detail
