// The persistent product for targets with bulk copies and role-wide matrix ops. One thread streams tiles of both
// factors into a ring in shared memory; up to three runs of 128 threads multiply them, and store while the ring
// refills.
#pragma once

#include "schedule.hpp"

namespace kiln::stdlib {

/// A step along k is one swizzled row of a tile.
inline constexpr int role_row_bytes = 128;

/// Factors that bulk copies can take. Each may be a sum of several planes, from the most significant down, that lie one
/// after the other along the batch axis; the products of planes whose places add up to fewer than `planes` are summed.
struct RoleFactors {
  Factor a, b;
  int planes = 1;
};

/// Whether sums leave the matrix unit after each step, to be added in f32: the unit's own accumulator drops the low
/// bits.
constexpr bool adds_outside_unit(DType input, int planes) { return planes > 1 || is_fp8(input); }

/// The rows that a tile takes in the ring: a transposed one is made of whole square boxes.
constexpr int held_rows(bool transposed, int tile_rows) {
  return transposed ? static_cast<int>(round_up(tile_rows, role_row_bytes / 2)) : tile_rows;
}

/// The rows of a tile that are worth loading: a bulk copy is no quicker at the zeros outside a tensor than at its data.
/// What the other rows hold reaches only results that are outside the output.
int loaded_rows(const Factor& factor, int tile_rows);

/// How many stages the ring has room for.
int role_stages(const Target& target, const Blocking& tile, bool b_transposed, int planes, DType output);

void launch_roles(const Problem& problem, const RoleFactors& factors, const Blocking& tile, const Partition& partition);

}  // namespace kiln::stdlib
