#include "packing.hpp"

#include <cstring>

#include "kiln/ir/arguments.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln::detail {
namespace {

using Field = PackingPlan::Field;
using Source = PackingPlan::Source;
using ir::Attribute;

void plan_implicit(Field& field) {
  using enum ir::ImplicitArgument;
  for (const auto& [first, source] : {std::pair{first_group, Source::first_group}, {all_groups, Source::all_groups}}) {
    const int axis = field.argument - static_cast<int>(first);
    if (axis < 0 || axis >= 3) continue;
    field.source = source;
    field.axis = axis;
    return;
  }
  switch (static_cast<ir::ImplicitArgument>(field.argument)) {
    case report_counters: field.source = Source::report_counters; break;
    case report_log: field.source = Source::report_log; break;
    case kernel_id: field.source = Source::kernel_id; break;
    default: fail(ErrorKind::invalid_kernel, "there is no implicit argument {}", field.argument);
  }
}

Field plan_field(const ir::Function& function, const ir::ArgumentField& place) {
  const ir::Instruction& instruction = function[place.value];
  const bool is_dimension = instruction.op == ir::Op::dimension;
  const ir::Instruction& argument = is_dimension ? function[instruction.operands[0]] : instruction;
  Field field{.argument = argument.attribute<int>(Attribute::argument), .offset = place.offset, .bytes = place.bytes};
  if (field.argument < 0) {
    if (is_dimension) fail(ErrorKind::invalid_kernel, instruction.site, "an implicit argument has no dimensions");
    plan_implicit(field);
  } else if (is_dimension) {
    field.source = Source::dimension;
    field.dimension = instruction.attribute<ir::Dimension>(Attribute::dimension);
    field.axis = instruction.attribute<u8>(Attribute::axis);
  } else {
    field.source = instruction.op == ir::Op::tile_map ? Source::tile_map : Source::bits;
  }
  return field;
}

i64 dimension_of(const Layout& layout, ir::Dimension dimension, int axis) {
  switch (dimension) {
    case ir::Dimension::size: return layout.size();
    case ir::Dimension::extent: return layout.shape()[axis];
    case ir::Dimension::stride: return layout.strides()[axis];
    case ir::Dimension::lowest: return layout.footprint().first - layout.offset();
    case ir::Dimension::span: break;
  }
  return layout.footprint().size();
}

u64 value_of(const Field& field, const PackingInputs& inputs) {
  switch (field.source) {
    case Source::bits: return inputs.arguments[field.argument].bits;
    case Source::dimension: return dimension_of(*inputs.arguments[field.argument].layout, field.dimension, field.axis);
    case Source::report_counters: return inputs.reports->counters().memory->address;
    case Source::report_log: return inputs.reports->log().memory->address;
    case Source::kernel_id: return inputs.kernel_id;
    case Source::first_group: return inputs.first_group[field.axis];
    case Source::all_groups: return inputs.all_groups[field.axis];
    case Source::tile_map: break;
  }
  return 0;
}

}  // namespace

PackingPlan::PackingPlan(const ir::Function& lowered) {
  const ir::ArgumentBlock block = ir::argument_block(lowered);
  bytes = block.bytes;
  for (const ir::ArgumentField& place : block.fields) {
    const Source source = fields.emplace_back(plan_field(lowered, place)).source;
    has_reports |= source == Source::report_counters || source == Source::report_log;
  }
}

void pack(const PackingPlan& plan, const PackingInputs& inputs, std::byte* block) {
  static_assert(std::endian::native == std::endian::little);
  for (const Field& field : plan.fields) {
    std::byte* place = block + field.offset;
    if (field.source == Source::tile_map) {
      const BoundArgument& tiles = inputs.arguments[field.argument];
      inputs.device.encode_tile_map(std::get<TileMapSpec>(tiles.spec), tiles.bits, *tiles.layout, place);
      continue;
    }
    // Fields ascend, so the next one covers what a narrow one spills; the block has room for the last.
    const u64 value = value_of(field, inputs);
    std::memcpy(place, &value, sizeof value);
  }
}

}  // namespace kiln::detail
