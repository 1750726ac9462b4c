// Once the passes have used them, assumptions and argument specs no longer affect the code. Dropping them gives
// launches that differ only in unused facts one digest, and so one compile.

#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {

void forget_facts(ir::Function& function, const Target& target) {
  rewrite(function, target, [](Edit& edit) {
    ir::Instruction& instruction = edit.instruction;
    if (edit.op == Op::assume || (edit.op == Op::check && !instruction.attribute<bool>(Attribute::enforced)))
      edit.remove();
    if (edit.op != Op::buffer) return;
    instruction.set(Attribute::rank, -1);
    instruction.set(Attribute::contiguity, static_cast<i64>(ir::Contiguity::strided));
    instruction.set(Attribute::alignment, 1);
    instruction.set(Attribute::divisor, 1);
    instruction.set(Attribute::small, 0);
  });
}

}  // namespace kiln
