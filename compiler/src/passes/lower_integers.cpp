// The IR defines integer arithmetic for every input, and hardware does not. This guards the cases that a backend would
// have to treat apart, unless the ranges rule them out, and writes the rarer ops in the common ones.

#include "kiln/compiler/math.hpp"
#include "kiln/compiler/ranges.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

Val<Dyn> as_unsigned(const Val<Dyn>& x) { return cast(x, unsigned_of_size(size_of(x.dtype()))); }

void lower_division(Edit& edit, Interval dividend, Interval divisor) {
  const DType dtype = edit.type.dtype;
  const bool may_be_zero = divisor.contains(0);
  const bool may_overflow = is_signed(dtype) && divisor.contains(-1) && dividend.contains(lowest(dtype).integer());
  const bool needs_no_signs = is_signed(dtype) && dividend.is_natural() && divisor.is_natural();
  if (!may_be_zero && !may_overflow && !needs_no_signs) return;

  // Dividing by 1 gives the right answers for MIN and -1.
  const Val a = edit.operand(0), b = edit.operand(1);
  const Val nonzero = may_be_zero ? select(b == 0, 1, b) : b;
  const Val safe = may_overflow ? select((a == lowest(dtype)) & (b == -1), 1, nonzero) : nonzero;
  const Val x = needs_no_signs ? as_unsigned(a) : a, y = needs_no_signs ? as_unsigned(safe) : safe;
  const Val result = cast(edit.copy(x.handle().type, {x.handle(), y.handle()}), dtype);
  edit.replace(!may_be_zero ? result : edit.op == Op::div ? select(b == 0, 0, result) : select(b == 0, a, result));
}

Val<Dyn> saturating(Op op, const Val<Dyn>& a, const Val<Dyn>& b) {
  const DType dtype = a.dtype();
  const bool adds = op == Op::add_sat;
  if (is_unsigned(dtype)) return adds ? a + min(b, ~a) : a - min(a, b);
  const Val wrapped = adds ? a + b : a - b;
  const Val overflows = ((a ^ wrapped) & (adds ? b ^ wrapped : a ^ b)) < 0;
  return select(overflows, (a >> (bits_of(dtype) - 1)) ^ highest(dtype), wrapped);
}

Val<Dyn> high_product(const Val<Dyn>& a, const Val<Dyn>& b) {
  const DType dtype = a.dtype();
  const int bits = bits_of(dtype);
  if (bits < 64) {
    const DType wide = is_signed(dtype) ? signed_of_size(bits / 4) : unsigned_of_size(bits / 4);
    return cast(cast(a, wide) * cast(b, wide) >> bits, dtype);
  }
  if (is_signed(dtype))
    return cast(high_product(as_unsigned(a), as_unsigned(b)), dtype) - ((a >> 63) & b) - ((b >> 63) & a);
  constexpr u64 low = 0xffff'ffff;
  const Val middle = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
  const Val other_middle = (a & low) * (b >> 32) + (middle & low);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other_middle >> 32);
}

/// popcount, clz, ctz or reverse_bits of an unsigned value, from those of u32.
Val<Dyn> count_bits(Op op, const Val<Dyn>& x) {
  const auto on = [&](const Val<u32>& word) { return detail::apply(op, {}, word); };
  const int bits = bits_of(x.dtype());
  const Val low = cast<u32>(x);
  if (bits == 64) {
    const Val high = cast<u32>(x >> 32);
    if (op == Op::reverse_bits) return cast<u64>(on(low)) << 32 | cast<u64>(on(high));
    if (op == Op::popcount) return on(low) + on(high);
    const Val first = op == Op::clz ? high : low, second = op == Op::clz ? low : high;
    return select(first == 0, on(second) + 32, on(first));
  }
  if (bits == 32 || op == Op::popcount) return on(low);
  if (op == Op::ctz) return on(low | (1U << bits));
  return op == Op::clz ? on(low) - (32 - bits) : on(low) >> (32 - bits);
}

void reduce_modulo(Edit& edit, Interval count, int limit) {
  if (count.min < 0 || count.max >= limit) edit.set_operand(1, edit.operand(1) & (limit - 1));
}

}  // namespace

void lower_integers(ir::Function& function, const Target& target) {
  const Ranges ranges(function);
  rewrite(function, target, [&](Edit& edit) {
    const Interval a = ranges.operand(edit.value, 0), b = ranges.operand(edit.value, 1);
    const DType dtype = edit.type.dtype;
    switch (edit.op) {
      case Op::div:
      case Op::rem:
        if (is_integer(dtype)) lower_division(edit, a, b);
        return;
      case Op::shl:
      case Op::shr: return reduce_modulo(edit, b, bits_of(dtype));
      case Op::shuffle: return reduce_modulo(edit, b, target.subgroup_size);
      case Op::within:
        if (a.is_natural() && b.is_natural()) return edit.replace(edit.operand(0) < edit.operand(1));
        return edit.replace(as_unsigned(edit.operand(0)) < as_unsigned(edit.operand(1)));
      case Op::add_sat:
      case Op::sub_sat: return edit.replace(saturating(edit.op, edit.operand(0), edit.operand(1)));
      case Op::mul_hi:
        if (size_of(dtype) < 4 || !target.has(Feature::wide_multiply))
          edit.replace(high_product(edit.operand(0), edit.operand(1)));
        return;
      case Op::popcount:
      case Op::clz:
      case Op::ctz:
      case Op::reverse_bits:
        if (dtype != DType::u32) edit.replace(cast(count_bits(edit.op, as_unsigned(edit.operand(0))), dtype));
        return;
      default: return;
    }
  });
}

}  // namespace kiln
