// A boolean in a register is a predicate or a mask, with no size. In memory and among the arguments it becomes a u8.

#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {

void lower_booleans(ir::Function& function, const Target& target) {
  rewrite(function, target, [](Edit& edit) {
    using Kind = ir::Type::Kind;
    const auto to_bytes = [&](int i) {
      if (i < edit.operand_count()) edit.set_operand(i, cast<u8>(edit.operand(i)));
    };
    if (edit.op == Op::store && edit.operand(2).dtype() == DType::boolean) to_bytes(2);
    if (edit.type.dtype != DType::boolean) return;
    if (edit.type.kind == Kind::array || edit.type.kind == Kind::object) edit.instruction.type.dtype = DType::u8;
    if (edit.op != Op::load && edit.op != Op::scalar) return;
    to_bytes(3);
    edit.replace(edit.copy(edit.type.with(DType::u8),
                           generate(edit.operand_count(), [&](int i) { return edit.handle(i); })) != 0);
  });
}

}  // namespace kiln
