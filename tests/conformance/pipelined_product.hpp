// A small product in the style of a Hopper kernel, which uses every asynchronous op: a cluster of two groups, each with
// a producer and a consumer role, shares b by multicast through a ring of two stages. It can be given one flaw.
#pragma once

#include <vector>

#include "kiln/kiln.hpp"

namespace kiln::test {

enum class Flaw {
  none,
  no_wait_for_full,
  no_wait_for_empty,
  releases_stage_early,
  releases_own_group_only,
  expects_too_many_bytes,
  reads_in_flight,
  no_begin,
  no_fence,
  no_sync_before_store,
  no_wait_for_store,
  no_sync_at_end,
};

bool has_pipeline_features(const Target& target);

/// Launches it on fixed inputs that end inside its last tiles.
Tensor pipelined_product(const Client& client, bool b_is_transposed, Flaw flaw = Flaw::none);

std::vector<f32> expected_pipelined_product();

}  // namespace kiln::test
