// Float arithmetic that a target lacks. The 16-bit types compute in f32: it has more than twice their bits, so rounding
// twice gives what rounding once would, for all but fma. `min` and `max` get the IR's NaNs and zeros.

#include "kiln/compiler/math.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

Val<Dyn> bits_of_float(const Val<Dyn>& x) { return bitcast(x, unsigned_of_size(size_of(x.dtype()))); }

/// Integers in the order of the floats, with -0 below +0.
Val<Dyn> rank_of(const Val<Dyn>& x) {
  const Val bits = bitcast(x, signed_of_size(size_of(x.dtype())));
  return select(bits < 0, bits ^ highest(bits.dtype()).integer(), bits);
}

bool is_extremum(Op op) { return op == Op::min || op == Op::max || op == Op::min_num || op == Op::max_num; }

Val<Dyn> extremum(Op op, const Val<Dyn>& a, const Val<Dyn>& b, const Target& target, bool fast) {
  const bool is_min = op == Op::min || op == Op::min_num;
  if (op == Op::min_num || op == Op::max_num) {
    return extremum(is_min ? Op::min : Op::max, select(is_nan(a), b, a), select(is_nan(b), a, b), target, fast);
  }
  if (a.dtype() == DType::f32 && target.has(Feature::f32_min_max)) return is_min ? min(a, b) : max(a, b);
  if (fast) return select(is_min ? a < b : b < a, a, b);
  if (!target.has(Feature::ieee_arithmetic)) {
    // A comparison may take subnormals for zeros, so the bits are compared.
    const Val a_wins = is_min ? rank_of(a) < rank_of(b) : rank_of(b) < rank_of(a);
    return select(is_nan(a) | (a_wins & !is_nan(b)), a, b);
  }
  if (!is_min) return -extremum(Op::min, -a, -b, target, fast);
  // Where neither is less, the union of their bits is the value they share, or -0, or a NaN.
  return select(a < b, a, select(b < a, b, bitcast(bits_of_float(a) | bits_of_float(b), a.dtype())));
}

/// `a * b + c` for a product that is exact in its type, rounded to odd so that a cast can round it again.
Val<Dyn> fma_rounded_to_odd(const Val<Dyn>& a, const Val<Dyn>& b, const Val<Dyn>& c) {
  const Val product = a * b, sum = product + c, c_part = sum - product;
  const Val error = (product - (sum - c_part)) + (c - c_part);
  const Val bits = bits_of_float(sum);
  const Val toward_zero = select((error < 0) == (sum > 0), bits - 1, bits);
  return bitcast(select((error < 0) | (error > 0), toward_zero | 1, bits), sum.dtype());
}

Val<Dyn> through_wider_type(const Edit& edit, const Target& target) {
  const DType dtype = edit.operand(0).dtype();
  if (edit.op == Op::neg) return bitcast(bits_of_float(edit.operand(0)) ^ 0x8000, dtype);
  if (edit.op == Op::abs) return bitcast(bits_of_float(edit.operand(0)) & 0x7fff, dtype);

  // A product of bf16s can leave the range of f32.
  const bool is_exact_fma = edit.op == Op::fma && !edit.instruction.fast;
  const DType wide = is_exact_fma && dtype == DType::bf16 && target.has(Feature::f64) ? DType::f64 : DType::f32;
  const auto x = generate(edit.operand_count(), [&](int i) { return cast(edit.operand(i), wide); });
  if (is_exact_fma) return fma_rounded_to_odd(x[0], x[1], x[2]);
  if (is_extremum(edit.op)) return extremum(edit.op, x[0], x[1], target, edit.instruction.fast);
  return edit.copy(is_comparison(edit.op) ? edit.type : edit.type.with(wide),
                   generate(edit.operand_count(), [&](int i) { return x[i].handle(); }));
}

}  // namespace

void lower_floats(ir::Function& function, const Target& target) {
  rewrite(function, target, [&](Edit& edit) {
    if (!is_lanewise(edit.op) || edit.op == Op::cast || edit.op == Op::select) return;
    const DType dtype = edit.operand(0).dtype();
    if (dtype == DType::f16 || dtype == DType::bf16) {
      const bool is_basic = edit.op == Op::add || edit.op == Op::sub || edit.op == Op::mul || edit.op == Op::fma;
      if (is_basic && target.has(dtype == DType::f16 ? Feature::f16_arithmetic : Feature::bf16_arithmetic)) return;
      edit.replace(cast(through_wider_type(edit, target), edit.type.dtype));
    } else if (is_float(dtype) && is_extremum(edit.op)) {
      edit.replace(extremum(edit.op, edit.operand(0), edit.operand(1), target, edit.instruction.fast));
    }
  });
}

}  // namespace kiln
