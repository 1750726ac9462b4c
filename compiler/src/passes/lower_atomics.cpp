// Float atomics that the target lacks become loops of compare-and-exchange.

#include "kiln/compiler/math.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {

void lower_atomics(ir::Function& function, const Target& target) {
  using ir::AtomicKind;
  rewrite(function, target, [&](Edit& edit) {
    if (edit.op != Op::atomic || !is_float(edit.type.dtype)) return;
    const auto kind = edit.instruction.attribute<AtomicKind>(Attribute::atomic_kind);
    const Feature native_add = edit.type.dtype == DType::f32 ? Feature::f32_atomic_add : Feature::f64_atomic_add;
    if (kind == AtomicKind::load || kind == AtomicKind::exchange || (kind == AtomicKind::add && target.has(native_add)))
      return;

    const Handle array = edit.handle(0), offset = edit.handle(1);
    const i64 order = edit.instruction.attribute(Attribute::order),
              scope = edit.instruction.attribute(Attribute::scope);
    const DType bits = unsigned_of_size(edit.type.bytes());
    Var<Dyn> seen = Operand(edit.recorder.emit(Op::atomic, edit.type, {array, offset},
                                               {AtomicKind::load, ir::MemoryOrder::relaxed, scope}));
    const auto another_thread_won = [&] {
      const Val expected = seen, operand = edit.operand(2);
      const Val desired = kind == AtomicKind::add   ? expected + operand
                          : kind == AtomicKind::min ? min(expected, operand)
                                                    : max(expected, operand);
      seen = edit.recorder.emit(Op::compare_exchange, edit.type, {array, offset, expected.handle(), desired.handle()},
                                {order, scope});
      return bitcast(seen, bits) != bitcast(expected, bits);
    };
    while_loop(another_thread_won, [] {});
    edit.replace(seen);
  });
}

}  // namespace kiln
