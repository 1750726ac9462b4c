// Which threads agree on a value, and which reach an instruction together.
//
//   Uniformities uniform(function, target.subgroup_size);
//   if (uniform.of(condition) != Uniformity::varying) emit_scalar_branch();
#pragma once

#include "kiln/ir/function.hpp"

namespace kiln {

using ir::Uniformity;

/// Inside a role, "group" means the role.
class Uniformities {
 public:
  Uniformities(const ir::Function& function, int subgroup_size);

  /// Among the threads that reach the instruction together; for a slot, of whatever it holds.
  Uniformity of(ir::Value value) const { return values_[value]; }

  struct Control {
    Uniformity uniformity = Uniformity::group;  // the widest set of threads that reaches it whole, or not at all
    ir::Value cause = ir::Value::none;          // the branch, loop or jump that parts them
  };
  Control control(ir::Value instruction) const { return controls_[instruction]; }

 private:
  class Solver;

  ir::ValueMap<Uniformity> values_;
  ir::ValueMap<Control> controls_;
};

/// Refuses a barrier or a subgroup op that only some of its threads may reach, and says where they part.
void verify_uniformity(const ir::Function& function, int subgroup_size);

}  // namespace kiln
