// Which tuning problems are the same, and which are alike enough to share a result.
#pragma once

#include "kiln/ir/digest.hpp"
#include "kiln/runtime/autotune.hpp"

namespace kiln::detail {

/// The inputs, then the outputs.
std::vector<Tensor> all_tensors(const TuningProblem& problem);

/// Covers all that a list of candidates may depend on. It is taken at every call.
Digest exact_key(const TuningProblem& problem, u64 source_number);

/// Readable, and the same in every process. It covers the candidates' names, so no winner is ever chosen for a problem
/// that it was not offered for.
std::string bucket_key(const TuningProblem& problem, const std::vector<AnyCandidate>& candidates);

}  // namespace kiln::detail
