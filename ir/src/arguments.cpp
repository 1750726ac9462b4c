#include "kiln/ir/arguments.hpp"

#include <algorithm>
#include <functional>

namespace kiln::ir {

ArgumentBlock argument_block(const Function& function) {
  ArgumentBlock block;
  walk(function, [&](Value value, const Instruction& instruction) {
    switch (instruction.op) {
      case Op::scalar:
      case Op::dimension: block.fields.push_back({value, 0, instruction.type.bytes()}); break;
      case Op::buffer: block.fields.push_back({value, 0, sizeof(u64)}); break;
      case Op::tile_map: block.fields.push_back({value, 0, tile_map_bytes}); break;
      default: break;
    }
  });
  std::ranges::stable_sort(block.fields, std::greater{}, &ArgumentField::bytes);
  for (ArgumentField& field : block.fields) {
    field.offset = block.bytes;
    block.bytes += field.bytes;
  }
  return block;
}

i64 shared_bytes(const Function& function) {
  i64 end = 0;
  walk(function, [&](Value, const Instruction& array) {
    if (array.op != Op::shared && array.op != Op::barriers) return;
    end = std::max(end, array.attribute(Attribute::offset) + array.attribute(Attribute::count) * array.type.bytes());
  });
  return end;
}

}  // namespace kiln::ir
