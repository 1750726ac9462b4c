// Which tile of the output, and which stretch of k, each unit of work is.
#pragma once

#include "../support/axis_map.hpp"
#include "plan.hpp"

namespace kiln::stdlib {

/// How many units a blocking cuts a problem into. A cluster counts as one, with its groups' tiles one above the other.
struct Partition {
  Partition(const Problem& problem, const Blocking& blocking);

  i64 tiles_down, tiles_across;
  i64 steps;            // of `depth`, in all of k
  i64 steps_per_split;  // the last split may have fewer, but has some
  i64 splits;
  i64 units;
};

struct Unit {
  Val<> batch;      // of the factors
  Val<> out_batch;  // of the output, where each split has a matrix of its own
  Val<> tile_row, tile_column;
  Val<> first_step, end_step;
};

class Schedule {
 public:
  /// Units go down bands of `band` tiles, so that those that run together share much of both factors.
  Schedule(Launch& launch, const Partition& partition, int band);

  /// The type of every number here: u32, unless that is too small.
  DType index() const { return index_; }
  Val<> units() const { return units_; }
  Unit unit(const Val<>& number) const;

 private:
  DType index_;
  int band_;
  Number units_, steps_, steps_per_split_, whole_bands_;
  Division by_matrix_, by_splits_, by_band_, by_last_height_;
};

/// The powers of two, and the count that just fills the device, by which k is worth splitting. 1 is among them.
std::vector<int> split_counts(i64 units, i64 slots, i64 steps, i64 least_steps);
/// What adding up the partial sums costs.
double split_cycles(const Problem& problem, i64 splits);

/// Runs `kernel` on the problem, or, if k is split, on one whose output takes the partial sums, which it then adds up
/// in a fixed order.
void with_splits(const Problem& problem, i64 splits, const std::function<void(const Problem&)>& kernel);

}  // namespace kiln::stdlib
