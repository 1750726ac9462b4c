// A GPU addresses shared and local memory with 32 bits, as a register plus a constant. Any offset that is used there
// fits an i32, so it may be computed modulo 2^32 whatever its parts are. This rewrites each as a sum of scaled values,
// in one order, with the constant last: the accesses of an unrolled loop then share one base, and differ only in the
// constant.

#include <map>

#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

/// `constant` plus each value times its factor, modulo 2^32.
struct Sum {
  std::map<ir::Value, u32> factors;
  u32 constant = 0;
};

class Flattener {
 public:
  explicit Flattener(const ir::Function& function) : function_(function) {}

  Sum flatten(ir::Value offset) const {
    // A long chain of arithmetic is left partly as it is, which keeps the pass linear.
    int budget = 48;
    Sum sum;
    add(sum, offset, 1, budget);
    return sum;
  }

 private:
  void add(Sum& sum, ir::Value value, u32 factor, int& budget) const {
    if (const auto number = function_.constant(value)) {
      sum.constant += factor * static_cast<u32>(number->integer());
      return;
    }
    const ir::Instruction& made = function_[value];
    const ir::Value a = made.operand(0), b = made.operand(1);
    // Arithmetic in a narrower type wraps sooner, so it is not looked into.
    if (--budget > 0 && size_of(made.type.dtype) >= 4 && is_lanewise(made.op) && is_integer(function_.type(a).dtype)) {
      if (made.op == Op::cast) return add(sum, a, factor, budget);
      if ((made.op == Op::mul || made.op == Op::shl) && function_.constant(b)) {
        const u64 scale = function_.constant(b)->bits;
        const u64 product = made.op == Op::mul ? factor * scale : u64{factor} << (scale % bits_of(made.type.dtype));
        return add(sum, a, static_cast<u32>(product), budget);
      }
      if (made.op == Op::add || made.op == Op::sub) {
        add(sum, a, factor, budget);
        return add(sum, b, made.op == Op::add ? factor : 0 - factor, budget);
      }
    }
    sum.factors[value] += factor;
  }

  const ir::Function& function_;
};

bool takes_offset(Op op) {
  return op == Op::load || op == Op::store || op == Op::async_copy || op == Op::matrix_load || op == Op::matrix_store;
}

}  // namespace

void flatten_offsets(ir::Function& function, const Target& target) {
  if (target.processor != Processor::gpu) return;
  const Flattener flattener(function);
  rewrite(function, target, [&](Edit& edit) {
    if (!takes_offset(edit.op) || (edit.definition(0).op != Op::shared && edit.definition(0).op != Op::local)) return;
    const Sum sum = flattener.flatten(edit.instruction.operands[1]);
    Handle base = constant(0, DType::i32).handle();
    for (const auto& [value, factor] : sum.factors) {
      base = (cast<i32>(edit.recorder.handle(value)) * static_cast<i32>(factor) + base).handle();
    }
    edit.set_operand(1, Val<i32>(base) + static_cast<i32>(sum.constant));
    if (edit.op == Op::matrix_load || edit.op == Op::matrix_store) edit.set_operand(2, cast<i32>(edit.operand(2)));
  });
}

}  // namespace kiln
