// Ids and sizes are i64, so that nothing wraps; but a GPU's registers and a CPU's SIMD lanes are 32 bits wide. This
// computes in i32 whatever provably fits, and marks the arithmetic that cannot wrap, so that backends can fold constant
// offsets into addresses.

#include "kiln/compiler/math.hpp"
#include "kiln/compiler/ranges.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

bool may_wrap(Op op) { return op == Op::add || op == Op::sub || op == Op::mul || op == Op::shl; }

/// Ops that give the same number in any type that holds their operands and their result.
bool ignores_width(Op op) {
  return may_wrap(op) || is_comparison(op) || op == Op::div || op == Op::rem || op == Op::min || op == Op::max ||
         op == Op::select || op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor || op == Op::bit_not ||
         op == Op::shr;
}

class Narrower {
 public:
  Narrower(Edit& edit, const Ranges& ranges) : edit_(edit), ranges_(ranges) {}

  void narrow() {
    if (edit_.op == Op::load || edit_.op == Op::store) return narrow_offset();
    if (edit_.op == Op::check) return narrow_report();
    if (edit_.op == Op::for_range && edit_.type == DType::i64) return narrow_loop();
    if (edit_.op == Op::dimension && edit_.type == DType::i64 && ranges_.of(edit_.value).fits(DType::i32)) {
      return edit_.replace(cast<i64>(edit_.copy(DType::i32, {edit_.handle(0)})));
    }
    if (ignores_width(edit_.op) && edit_.handle(edit_.operand_count() - 1).type.dtype == DType::i64)
      narrow_arithmetic();
  }

 private:
  Interval operand(int i) const { return ranges_.operand(edit_.value, i); }

  void narrow_offset() {
    const ir::Instruction& offset = edit_.definition(1);
    if (offset.op == Op::cast && offset.type == DType::i64 && edit_.function.type(offset.operands[0]) == DType::i32) {
      edit_.instruction.operands[1] = offset.operands[0];
    }
  }

  void narrow_report() {
    for (const int i : {1, 2}) {
      if (operand(i).fits(DType::i32)) edit_.set_operand(i, cast<i32>(edit_.operand(i)));
    }
  }

  void narrow_arithmetic() {
    const bool is_shift = edit_.op == Op::shl || edit_.op == Op::shr;
    if (!ranges_.of(edit_.value).fits(DType::i32) || (is_shift && (operand(1).min < 0 || operand(1).max > 31))) return;
    for (int i = 0; i < edit_.operand_count(); ++i) {
      if (!operand(i).fits(DType::i32)) return;
    }
    const auto narrowed = [](ir::Type type) { return type.dtype == DType::i64 ? type.with(DType::i32) : type; };
    const Val result = edit_.copy(narrowed(edit_.type), generate(edit_.operand_count(), [&](int i) {
                                    return cast(edit_.operand(i), narrowed(edit_.handle(i).type).dtype).handle();
                                  }));
    edit_.function[result.handle().id].no_wrap = edit_.instruction.no_wrap;
    edit_.replace(cast(result, edit_.type.dtype));
  }

  /// A grid-stride loop may step past 2^31 on its way out, but not past 2^32.
  void narrow_loop() {
    const Interval start = operand(0), stop = operand(1), step = operand(2);
    if (!start.fits(DType::i32) || !stop.fits(DType::i32) || !step.fits(DType::i32)) return;
    const bool fits_signed = stop.max - 1 + step.max <= Interval::of(DType::i32).max;
    if (!fits_signed && !(start.is_natural() && stop.is_natural())) return;
    if (!fits_signed && step.is_constant()) return count_rounds(static_cast<i32>(step.min));
    const auto bound = [&](int i) { return cast(edit_.operand(i), fits_signed ? DType::i32 : DType::u32); };
    const Val first = bound(0), last = bound(1);
    for (const Val counter : range(first, last, bound(2))) {
      edit_.function[counter.handle().id].no_wrap = true;
      edit_.replace(cast<i64>(cast<i32>(counter)));
      edit_.splice(0);
    }
  }

  /// NVVM does not unroll a loop whose counter is unsigned, and the rounds of one with a constant step are cheap to
  /// count.
  void count_rounds(i32 step) {
    const auto proved = [&](const Val<Dyn>& value) {
      edit_.function[value.handle().id].no_wrap = true;
      return value;
    };
    const Val first = cast<i32>(edit_.operand(0));
    const Val distance = cast<u32>(max(cast<i32>(edit_.operand(1)) - first, 0));
    for (const Val round : range(cast<i32>((distance + (step - 1)) / step))) {
      edit_.replace(cast<i64>(proved(first + proved(proved(round) * step))));
      edit_.splice(0);
    }
  }

  Edit& edit_;
  const Ranges& ranges_;
};

}  // namespace

void narrow_indices(ir::Function& function, const Target& target) {
  const Ranges ranges(function);
  // A lone thread on a CPU indexes with scalar registers, which are 64 bits wide.
  const bool gains = target.processor == Processor::gpu || function.group_size() > 1;
  rewrite(function, target, [&](Edit& edit) {
    if (may_wrap(edit.op) && ranges.never_wraps(edit.value)) edit.instruction.no_wrap = true;
    if (gains) Narrower(edit, ranges).narrow();
  });
}

}  // namespace kiln
