// What each generation of NVIDIA's GPUs can do.
#pragma once

#include "kiln/ir/target.hpp"

namespace kiln::cuda {

/// What varies between the GPUs of one generation.
struct Chip {
  int capability;  // 10 * major + minor
  int multiprocessors;
  i64 shared_bytes;
  i64 l2_bytes;
};

inline constexpr int oldest_capability = 75;

Target target_of(const Chip& chip);
int capability_of(const Target& target);

/// One typical GPU of each generation.
std::vector<Target> named_targets();

}  // namespace kiln::cuda
