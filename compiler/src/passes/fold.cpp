// Evaluates what is constant, and applies the identities that hold for every input. Vendor compilers would do most of
// this later; doing it here lets checks, masks and branches disappear before they are lowered, and keeps dumps
// readable.

#include <algorithm>

#include "kiln/ir/evaluate.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {

using ir::Value;

namespace {

bool is_commutative(Op op) {
  return op == Op::add || op == Op::mul || op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor ||
         op == Op::min || op == Op::max || op == Op::eq || op == Op::ne;
}

class Folder {
 public:
  explicit Folder(Edit& edit) : edit_(edit), operands_(edit.instruction.operands) {}

  void fold() {
    if (is_lanewise(edit_.op)) return fold_lanewise();
    switch (edit_.op) {
      case Op::bitcast: return fold_bitcast();
      case Op::splat:
      case Op::assume_uniform:
      case Op::shuffle: return fold_copy();
      case Op::concat: return fold_concat();
      case Op::swizzle: return fold_swizzle();
      case Op::load: return fold_mask(2, [&] { edit_.replace(operands_[3]); });
      case Op::store: return fold_mask(3, [&] { edit_.remove(); });
      case Op::async_copy: return fold_mask(4, [] {});
      case Op::check:
      case Op::assertion:
      case Op::assume:
        if (constant(0) == Scalar(true)) edit_.remove();
        return;
      case Op::branch:
        if (const auto taken = constant(0)) {
          edit_.remove();
          edit_.splice(taken->bits != 0 ? 0 : 1);
        }
        return;
      default: return;
    }
  }

 private:
  std::optional<Scalar> constant(int i) const { return edit_.function.constant(operands_[i]); }
  bool is_not_of(int i, int j) const {
    return edit_.definition(i).op == Op::bit_not && edit_.definition(i).operands[0] == operands_[j];
  }

  void fold_lanewise() {
    if (std::ranges::all_of(operands_, [&](Value operand) { return edit_.function[operand].op == Op::constant; })) {
      const auto at = [&](int i) { return i < edit_.operand_count() ? *constant(i) : Scalar(); };
      return edit_.replace(edit_.op == Op::cast ? ir::convert(at(0), edit_.type.dtype)
                                                : ir::evaluate(edit_.op, at(0), at(1), at(2)));
    }
    if (is_commutative(edit_.op) && constant(0)) std::swap(operands_[0], operands_[1]);
    if (edit_.op == Op::select) return fold_select();
    if (edit_.op == Op::cast) return fold_cast();
    if (is_float(edit_.type.dtype) || is_comparison(edit_.op)) return;
    if (edit_.op == Op::bit_not && edit_.definition(0).op == Op::bit_not)
      return edit_.replace(edit_.definition(0).operands[0]);
    if (operands_.size() == 2) constant(1) ? fold_with_constant(*constant(1)) : fold_related_operands();
  }

  void fold_with_constant(Scalar number) {
    const Op op = edit_.op;
    const bool is_zero = number.bits == 0, is_one = number.bits == 1, is_full = number == Scalar(number.dtype, ~u64{0});
    const bool adds_nothing =
        op == Op::add || op == Op::sub || op == Op::bit_or || op == Op::bit_xor || op == Op::shl || op == Op::shr;
    if ((is_zero && adds_nothing) || (is_one && (op == Op::mul || op == Op::div)) || (is_full && op == Op::bit_and)) {
      return edit_.replace(operands_[0]);
    }
    if ((is_zero && (op == Op::mul || op == Op::bit_and)) || (is_full && op == Op::bit_or))
      return edit_.replace(operands_[1]);
    if (is_one && op == Op::rem) return edit_.replace(Scalar(number.dtype, 0));

    // (x + a) + b is x + (a + b), and likewise for products.
    const ir::Instruction& inner = edit_.definition(0);
    if ((op != Op::add && op != Op::mul) || inner.op != op || edit_.instruction.no_wrap) return;
    if (const auto first = edit_.function.constant(inner.operands[1])) {
      operands_[0] = inner.operands[0];
      edit_.set_operand(1, ir::evaluate(op, *first, number));
    }
  }

  void fold_related_operands() {
    const Op op = edit_.op;
    const DType dtype = edit_.type.dtype;
    if (operands_[0] == operands_[1]) {
      if (op == Op::bit_and || op == Op::bit_or || op == Op::min || op == Op::max) edit_.replace(operands_[0]);
      if (op == Op::sub || op == Op::bit_xor) edit_.replace(Scalar(dtype, 0));
    } else if ((op == Op::bit_and || op == Op::bit_or) && (is_not_of(0, 1) || is_not_of(1, 0))) {
      edit_.replace(Scalar(dtype, op == Op::bit_and ? 0 : ~u64{0}));
    }
  }

  void fold_select() {
    if (const auto condition = constant(0)) return edit_.replace(operands_[condition->bits != 0 ? 1 : 2]);
    if (operands_[1] == operands_[2]) edit_.replace(operands_[1]);
  }

  /// Between integers, a cast that widens, or that is followed by a narrower one, changes nothing that is seen.
  void fold_cast() {
    const ir::Instruction& inner = edit_.definition(0);
    const DType to = edit_.type.dtype, middle = inner.type.dtype;
    if (middle == to) return edit_.replace(operands_[0]);
    if (inner.op != Op::cast || !is_integer(to) || !is_integer(middle)) return;
    const DType from = edit_.function.type(inner.operands[0]).dtype;
    const bool keeps_value = size_of(middle) > size_of(from) && (is_signed(middle) || !is_signed(from));
    if (is_float(from) || (size_of(to) > size_of(middle) && !keeps_value)) return;
    operands_[0] = inner.operands[0];
    if (from == to) edit_.replace(operands_[0]);
  }

  void fold_bitcast() {
    if (edit_.definition(0).op == Op::bitcast) operands_[0] = edit_.definition(0).operands[0];
    const ir::Type from = edit_.handle(0).type;
    if (from == edit_.type) return edit_.replace(operands_[0]);
    const auto number = constant(0);
    if (number && (from.lanes == edit_.type.lanes || number->bits == 0))
      edit_.replace(Scalar(edit_.type.dtype, number->bits));
  }

  void fold_copy() {
    if (const auto number = constant(0)) return edit_.replace(*number);
    if (edit_.op == Op::splat && edit_.type.lanes == 1) edit_.replace(operands_[0]);
  }

  void fold_concat() {
    if (operands_.size() == 1) return edit_.replace(operands_[0]);
    const auto first = constant(0);
    if (first && std::ranges::all_of(operands_, [&](Value part) { return edit_.function.constant(part) == first; }))
      edit_.replace(*first);
  }

  /// Looks through what only moves lanes, for as long as the wanted lanes come from one value.
  void fold_swizzle() {
    std::vector<i64>& lanes = edit_.instruction.immediates;
    for (bool moved = true; moved;) {
      const ir::Instruction& source = edit_.definition(0);
      if (const auto number = constant(0)) return edit_.replace(*number);
      if (source.op == Op::splat) return edit_.replace(edit_.recorder.handle(source.operands[0]));
      moved = source.op == Op::swizzle || (source.op == Op::concat && enter_part(source, lanes));
      if (source.op != Op::swizzle) continue;
      for (i64& lane : lanes) lane = source.immediates[lane];
      operands_[0] = source.operands[0];
    }
    const bool is_identity = std::ranges::adjacent_find(lanes, std::greater_equal{}) == lanes.end();
    if (is_identity && edit_.handle(0).type == edit_.type) edit_.replace(operands_[0]);
  }

  bool enter_part(const ir::Instruction& concat, std::vector<i64>& lanes) {
    const auto [low, high] = std::ranges::minmax(lanes);
    i64 first = 0;
    for (const Value part : concat.operands) {
      const i64 end = first + edit_.function.type(part).lanes;
      if (first <= low && high < end) {
        for (i64& lane : lanes) lane -= first;
        operands_[0] = part;
        return true;
      }
      first = end;
    }
    return false;
  }

  template <class F>
  void fold_mask(int i, F&& if_false) {
    if (i >= edit_.operand_count()) return;
    if (edit_.definition(i).op == Op::splat) operands_[i] = edit_.definition(i).operands[0];
    if (const auto mask = constant(i)) mask->bits != 0 ? operands_.resize(i) : if_false();
  }

  Edit& edit_;
  std::vector<Value>& operands_;
};

}  // namespace

void fold(ir::Function& function, const Target& target) {
  rewrite(function, target, [](Edit& edit) { Folder(edit).fold(); });
}

}  // namespace kiln
