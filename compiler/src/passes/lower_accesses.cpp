// Makes each load and store as wide as it can be proved aligned, and splits one that the target cannot take whole. So a
// vector access is right at any address, and fast at a good one, and no kernel has to promise an alignment.

#include <algorithm>
#include <bit>

#include "kiln/compiler/ranges.hpp"
#include "kiln/compiler/vector.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

/// The operands of the part of an access from lane `first` on: each one that has lanes is cut to fit.
std::vector<Handle> operands_of_part(const Edit& edit, int first, int count) {
  return generate(edit.operand_count(), [&](int i) {
    if (i == 1 && first > 0)
      return (cast(edit.operand(1), edit.handle(1).type.bytes() < 4 ? DType::i32 : edit.operand(1).dtype()) + first)
          .handle();
    return edit.handle(i).type.lanes > 1 ? lane_range(edit.operand(i), first, count).handle() : edit.handle(i);
  });
}

void lower_access(Edit& edit, int proved_alignment, const Target& target) {
  const bool is_load = edit.op == Op::load;
  const ir::Type type = is_load ? edit.type : edit.handle(2).type;
  const int element = size_of(type.dtype), mask = is_load ? 2 : 3;
  const int alignment = std::min(std::max(proved_alignment, edit.instruction.attribute<int>(Attribute::alignment)),
                                 static_cast<int>(std::bit_ceil(static_cast<unsigned>(type.bytes()))));
  const bool by_lane =
      mask < edit.operand_count() && edit.operand(mask).lanes() > 1 && !target.has(Feature::lane_masks);

  const auto lanes_from = [&](int first) {
    if (by_lane) return 1;
    if (target.has(Feature::unaligned_vectors)) return type.lanes;
    const int most = std::max(std::min(alignment, target.vector_bytes) / element, 1);
    return std::min(most, static_cast<int>(std::bit_floor(static_cast<unsigned>(type.lanes - first))));
  };
  edit.instruction.set(Attribute::alignment, alignment);
  if (lanes_from(0) == type.lanes) return;

  std::vector<Val<Dyn>> parts;
  for (int first = 0; first < type.lanes; first += lanes_from(first)) {
    const int count = lanes_from(first);
    edit.instruction.set(Attribute::alignment, count * element);
    parts.push_back(
        edit.copy(is_load ? ir::Type(type.dtype, count) : ir::Type(), operands_of_part(edit, first, count)));
  }
  is_load ? edit.replace(concat(parts)) : edit.remove();
}

}  // namespace

void lower_accesses(ir::Function& function, const Target& target) {
  const Ranges ranges(function);
  rewrite(function, target, [&](Edit& edit) {
    if (edit.op == Op::load || edit.op == Op::store) lower_access(edit, ranges.alignment(function, edit.value), target);
  });
}

}  // namespace kiln
