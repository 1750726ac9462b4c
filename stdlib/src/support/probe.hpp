// Finds out about a user's function by recording it on its own, before any kernel is built round it.
#pragma once

#include "kiln/ir/target.hpp"
#include "kiln/stdlib/formula.hpp"

namespace kiln::stdlib {

struct Probed {
  Formula formula;  // takes vectors, even if the user's function, say by branching, takes only scalars
  DType result;
};

/// Throws what the function does when it is given scalars of these types.
Probed probe(const Formula& formula, const std::vector<DType>& dtypes, const Target& target);

}  // namespace kiln::stdlib
