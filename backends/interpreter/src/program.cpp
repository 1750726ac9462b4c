#include "program.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <ranges>

#include "kiln/ir/layout.hpp"

namespace kiln::interpreter {
namespace {

using ir::Attribute;
using ir::Op;
using ir::Value;

bool is_in_registers(ir::Type type) { return type.kind == ir::Type::Kind::value || type.kind == ir::Type::Kind::slot; }

class Flattener {
 public:
  explicit Flattener(Program& program) : program_(program), function_(program.function), steps_(program.steps) {
    for (const ir::ArgumentField& field : ir::argument_block(function_).fields) offsets_[field.value] = field.offset;
    mark_needed(function_.body);
    flatten(function_.body, std::nullopt);
    assign_registers();
  }

 private:
  /// Indexing records a load even where the element is only assigned to. Such a load is no access, and cannot race.
  void mark_needed(const ir::Scope& scope) {
    for (const Value value : scope | std::views::reverse) {
      const ir::Instruction& instruction = function_[value];
      for (const ir::Scope& inner : instruction.scopes) mark_needed(inner);
      needed_[value] |= info(instruction.op).effect == ir::Effect::writes;
      if (!needed_[value]) continue;
      for (const Value operand : instruction.operands) needed_[operand] = true;
    }
  }

  u32 next_step() const { return static_cast<u32>(steps_.size()); }

  u32 add_step(Value value, Step::Part part, std::optional<u32> role) {
    steps_.push_back({.op = function_[value].op,
                      .part = part,
                      .instruction = &function_[value],
                      .partner = role.value_or(0),
                      .in_role = role.has_value(),
                      .argument_offset = offsets_[value]});
    values_.push_back(value);
    return next_step() - 1;
  }

  void flatten(const ir::Scope& scope, std::optional<u32> role) {
    std::vector<u32> last_steps;
    for (const Value value : scope) {
      if (!needed_[value]) continue;
      const ir::Instruction& instruction = function_[value];
      const u32 start = starts_[value] = add_step(value, Step::Part::start, role);
      for (const ir::Scope& inner : instruction.scopes) {
        const u32 opening = next_step() - 1;
        flatten(inner, instruction.op == Op::role ? start : role);
        const bool is_last = &inner == &instruction.scopes.back();
        const u32 closing = add_step(value, is_last ? Step::Part::end : Step::Part::otherwise, role);
        steps_[opening].scope_end = closing;
        steps_[closing].partner = start;
      }
      last_steps.push_back(next_step() - 1);
    }
    for (const u32 step : last_steps) steps_[step].scope_end = next_step();
  }

  /// The values that die at each step. One that a loop takes from outside lives to the loop's end.
  std::vector<std::vector<Value>> find_deaths() const {
    ir::ValueMap<u32> last_use;
    std::vector<u32> loops;
    for (u32 at = 0; at < steps_.size(); ++at) {
      const Step& step = steps_[at];
      if (ir::is_loop(step.op)) step.part == Step::Part::start ? loops.push_back(at) : loops.pop_back();
      last_use[values_[at]] = at;
      if (step.part != Step::Part::start) continue;
      for (const Value operand : step.instruction->operands) {
        const auto outermost = std::ranges::upper_bound(loops, starts_[operand]);
        last_use[operand] = std::max(last_use[operand], outermost == loops.end() ? at : steps_[*outermost].scope_end);
      }
    }
    std::vector<std::vector<Value>> deaths(steps_.size());
    for (u32 at = 0; at < steps_.size(); ++at) {
      if (steps_[at].part == Step::Part::start) deaths[last_use[values_[at]]].push_back(values_[at]);
    }
    return deaths;
  }

  void assign_registers() {
    const std::vector<std::vector<Value>> deaths = find_deaths();
    ir::ValueMap<Register> registers;
    for (u32 at = 0; at < steps_.size(); ++at) {
      Step& step = steps_[at];
      const ir::Type type = step.instruction->type;
      if (step.part == Step::Part::start && type.kind != ir::Type::Kind::none) {
        const u32 place = is_in_registers(type) ? take_rows(type.lanes) : declare(values_[at]);
        registers[values_[at]] = {place, type.lanes, type.dtype};
      }
      step.result = registers[values_[at]];
      for (const Value operand : step.instruction->operands) step.operands.push_back(registers[operand]);
      for (const Value dead : deaths[at]) {
        if (is_in_registers(function_.type(dead))) free_rows_[registers[dead].lanes].push_back(registers[dead].place);
      }
    }
  }

  u32 take_rows(int lanes) {
    std::vector<u32>& free = free_rows_[lanes];
    if (free.empty()) return std::exchange(program_.register_rows, program_.register_rows + lanes);
    const u32 place = free.back();
    free.pop_back();
    return place;
  }

  u32 declare(Value value) {
    const ir::Instruction& instruction = function_[value];
    const int element_bytes = instruction.type.bytes();
    ArrayDeclaration array{&instruction, offsets_[value]};
    switch (instruction.op) {
      case Op::barriers: {
        const std::size_t first = program_.barrier_arrivals.size();
        program_.barrier_arrivals.resize(first + instruction.attribute(Attribute::count),
                                         instruction.attribute<int>(Attribute::arrivals));
        return static_cast<u32>(first);
      }
      case Op::shared:
        array.offset = instruction.attribute(Attribute::offset);
        array.count = instruction.attribute(Attribute::count);
        program_.shared_bytes = std::max(program_.shared_bytes, array.offset + array.count * element_bytes);
        program_.shared_granule = std::min(program_.shared_granule, element_bytes);
        break;
      case Op::local:
        array.offset = round_up(program_.local_bytes, instruction.attribute(Attribute::alignment));
        array.count = instruction.attribute(Attribute::count);
        program_.local_bytes = array.offset + array.count * element_bytes;
        break;
      case Op::table:
        array.offset = std::ssize(program_.tables);
        array.count = std::ssize(instruction.immediates);
        program_.tables.resize(array.offset + array.count * element_bytes);
        for (i64 i = 0; i < array.count; ++i) {
          std::memcpy(&program_.tables[array.offset + i * element_bytes], &instruction.immediates[i], element_bytes);
        }
        break;
      default: break;
    }
    program_.arrays.push_back(array);
    return static_cast<u32>(program_.arrays.size() - 1);
  }

  Program& program_;
  const ir::Function& function_;
  std::vector<Step>& steps_;
  std::vector<Value> values_;  // by step
  ir::ValueMap<bool> needed_;
  ir::ValueMap<u32> starts_;
  ir::ValueMap<int> offsets_;
  std::map<int, std::vector<u32>> free_rows_;  // by lanes
};

}  // namespace

Program::Program(ir::Function source, int subgroup_size, bool is_lowered)
    : function(std::move(source)),
      subgroup_size(subgroup_size),
      width(std::min(subgroup_size, function.group_size())),
      is_lowered(is_lowered) {
  const Flattener flattener(*this);
}

}  // namespace kiln::interpreter
