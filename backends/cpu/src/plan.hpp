// How a group's threads are laid over SIMD lanes and over time.
//
// The threads run in gangs, one to a lane. If a group has several gangs and a barrier, the barrier and the control flow
// around it are collective: the group runs them once, as one. What lies between them is a stretch, which each gang
// runs in turn, so that all have finished it before any starts the next.
#pragma once

#include <span>

#include "kiln/compiler/uniformity.hpp"
#include "kiln/ir/target.hpp"

namespace kiln::cpu {

using Stretch = std::span<const ir::Value>;

class Plan {
 public:
  Plan(const ir::Function& function, const Target& target);

  /// Whether the threads of a gang that reach a value together agree on it.
  bool is_uniform(ir::Value value) const { return width == 1 || uniformities_.of(value) != Uniformity::varying; }
  bool is_group_uniform(ir::Value value) const { return uniformities_.of(value) == Uniformity::group; }
  bool is_collective(ir::Value instruction) const { return facts_[instruction].is_collective; }

  /// Whether some threads may jump out of a loop's round while others go on with it. `none` is the whole kernel.
  bool parts_threads(ir::Value loop) const {
    return loop == ir::Value::none ? exits_part_ : facts_[loop].parts_threads;
  }
  /// Whether an instruction is, or holds, a jump to somewhere beyond itself.
  bool jumps_out(ir::Value instruction) const { return facts_[instruction].jumps_out; }

  /// The counter in each round, if a loop is short and simple enough to unroll.
  std::optional<std::vector<Scalar>> unrolled_counters(ir::Value loop) const;

  /// The instructions up to the first that is collective.
  Stretch first_stretch(Stretch instructions) const;
  /// The values from earlier stretches that one needs, each after its own operands.
  std::vector<ir::Value> imports(Stretch stretch) const;
  /// An import is either computed again, which keeps what is known of an index's lanes, or carried in memory.
  bool is_carried(ir::Value value) const { return facts_[value].is_carried; }

  const int width;
  const int gangs;
  const int local_copies;  // gangs take turns with one copy of a local array, unless a barrier interleaves them

 private:
  struct Facts {
    bool is_collective = false;
    bool parts_threads = false;
    bool jumps_out = false;
    bool is_carried = false;
    int recomputation = 0;  // the instructions it takes to compute the value again; 0 if it cannot be
  };

  /// Visits each instruction with those that enclose it, the outermost first.
  template <class Visit>
  void walk_nested(const ir::Scope& scope, std::vector<ir::Value>& around, const Visit& visit);
  void find_collectives();
  void find_partings();
  void find_carried(const ir::Scope& scope);

  const ir::Function& function_;
  Uniformities uniformities_;
  ir::ValueMap<Facts> facts_;
  bool exits_part_ = false;
};

/// Whether a value is made once, before any group runs, or needs no making.
bool is_preset(const ir::Instruction& instruction);
/// Whether it is a slot that the whole group shares. Only cold code sets those, so they stay in memory.
bool is_pooled_slot(const ir::Instruction& instruction);

}  // namespace kiln::cpu
