#include "c_source.hpp"

#include <kiln/ir/arguments.hpp>
#include <kiln/ir/fail.hpp>
#include <map>

namespace c_backend {
namespace {

using namespace kiln;
using ir::Attribute;
using ir::Instruction;
using ir::Op;
using ir::Value;

constexpr std::string_view frame = R"(#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <tgmath.h>

enum {{ GROUP_SIZE = {group_size}, SUBGROUP_SIZE = {subgroup_size}, SHARED_BYTES = {shared_bytes} }};
enum Pause {{ ENDED, FOR_GROUP, FOR_SUBGROUP }};

struct Thread {{
  int resume_at;
{members}}};
struct Group {{
  const char* arguments;
  uint32_t id[3], count[3];
  struct Thread threads[GROUP_SIZE];
  _Alignas(16) char shared[SHARED_BYTES];
}};

static enum Pause resume(struct Group* g, int thread) {{
  struct Thread* t = &g->threads[thread];
  struct Thread* subgroup = t - thread % SUBGROUP_SIZE;
  switch (t->resume_at) {{
case 0:;
{body}  }}
end:
  t->resume_at = -1;
  return ENDED;
}}

static enum Pause run_subgroup(struct Group* g, int first) {{
  for (;;) {{
    int pauses = ENDED;
    for (int thread = first; thread < first + SUBGROUP_SIZE && thread < GROUP_SIZE; ++thread) pauses |= resume(g, thread);
    if (!(pauses & FOR_SUBGROUP)) return pauses;
  }}
}}

static void run_group(struct Group* g) {{
  for (int thread = 0; thread < GROUP_SIZE; ++thread) g->threads[thread].resume_at = 0;
  for (int pauses = FOR_GROUP; pauses != ENDED;) {{
    pauses = ENDED;
    for (int first = 0; first < GROUP_SIZE; first += SUBGROUP_SIZE) pauses |= run_subgroup(g, first);
  }}
}}

bool run_grid(const char* arguments, const uint32_t* groups) {{
  struct Group* g = calloc(1, sizeof *g);
  if (!g) return false;
  g->arguments = arguments;
  memcpy(g->count, groups, sizeof g->count);
  for (g->id[2] = 0; g->id[2] < groups[2]; ++g->id[2])
    for (g->id[1] = 0; g->id[1] < groups[1]; ++g->id[1])
      for (g->id[0] = 0; g->id[0] < groups[0]; ++g->id[0]) run_group(g);
  free(g);
  return true;
}}
)";

/// One lane of each op, from its operands. The source is compiled with wrapping integers.
const std::map<Op, std::string_view> lane_formulas{
    {Op::add, "{} + {}"},
    {Op::sub, "{} - {}"},
    {Op::mul, "{} * {}"},
    {Op::div, "{} / {}"},
    {Op::rem, "{} % {}"},
    {Op::neg, "-{}"},
    {Op::abs, "{0} < 0 ? -{0} : {0}"},
    {Op::min, "{0} < {1} ? {0} : {1}"},
    {Op::max, "{0} < {1} ? {1} : {0}"},
    {Op::fma, "fma({}, {}, {})"},
    {Op::sqrt, "sqrt({})"},
    {Op::floor, "floor({})"},
    {Op::ceil, "ceil({})"},
    {Op::trunc, "trunc({})"},
    {Op::round, "rint({})"},
    {Op::bit_and, "{} & {}"},
    {Op::bit_or, "{} | {}"},
    {Op::bit_xor, "{} ^ {}"},
    {Op::bit_not, "~{}"},
    {Op::shl, "{} << {}"},
    {Op::shr, "{} >> {}"},
    {Op::popcount, "__builtin_popcount({})"},
    {Op::clz, "{0} ? __builtin_clz({0}) : 32"},
    {Op::ctz, "{0} ? __builtin_ctz({0}) : 32"},
    {Op::reverse_bits, "({{ uint32_t r = 0; for (int i = 0; i < 32; ++i) r = r << 1 | ({} >> i & 1); r; }})"},
    {Op::eq, "{} == {}"},
    {Op::ne, "{} != {}"},
    {Op::lt, "{} < {}"},
    {Op::le, "{} <= {}"},
    {Op::select, "{} ? {} : {}"},
    {Op::cast, "{}"},
    {Op::splat, "{}"},
    {Op::get, "{}"},
    {Op::assume_uniform, "{}"},
    {Op::slot, "0"},
    {Op::thread_id, "thread"},
};

std::string_view lane_formula(Op op, DType dtype) {
  if (op == Op::abs && is_float(dtype)) return "fabs({})";
  if (op == Op::bit_not && dtype == DType::boolean) return "!{}";
  const auto found = lane_formulas.find(op);
  if (found == lane_formulas.end()) fail(ErrorKind::unsupported, "the c backend has no op {}", op);
  return found->second;
}

/// What an atomic leaves in memory, from what was there and its operand.
std::string_view atomic_formula(ir::AtomicKind kind, DType dtype) {
  switch (kind) {
    case ir::AtomicKind::load: return "{0}";
    case ir::AtomicKind::exchange: return "{1}";
    case ir::AtomicKind::add: return lane_formula(Op::add, dtype);
    case ir::AtomicKind::min: return lane_formula(Op::min, dtype);
    case ir::AtomicKind::max: return lane_formula(Op::max, dtype);
    case ir::AtomicKind::bit_and: return lane_formula(Op::bit_and, dtype);
    case ir::AtomicKind::bit_or: return lane_formula(Op::bit_or, dtype);
    default: return lane_formula(Op::bit_xor, dtype);
  }
}

/// The narrow floats are only ever moved, so they are their bits.
std::string c_type(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (dtype == DType::f32) return "float";
  if (dtype == DType::f64) return "double";
  return fmt::format("{}int{}_t", is_signed(dtype) ? "" : "u", bits_of(dtype));
}

std::string c_bits(DType dtype) { return c_type(unsigned_of_size(size_of(dtype))); }

/// Every value is an array of its lanes, and every array a pointer.
class Writer {
 public:
  explicit Writer(const ir::Function& function) : function_(function) {
    for (const ir::ArgumentField& field : ir::argument_block(function).fields) {
      line("memcpy(&{}, g->arguments + {}, {});", name(field.value), field.offset, field.bytes);
    }
    write_scope(function.body);
  }

  std::string members, body;

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body += fmt::format("{:{}}{}\n", "", 2 * depth_ + 2, fmt::format(format, std::forward<Args>(args)...));
  }

  static std::string name(Value value) { return fmt::format("t->v{}", ir::index(value)); }
  /// Lane `l`; a scalar stands for every lane.
  std::string lane(Value value) const {
    if (value == Value::none) return "true";
    return name(value) + (function_.type(value).lanes == 1 ? "[0]" : "[l]");
  }
  void each_lane(Value value, std::string_view statement) {
    const int lanes = function_.type(value).lanes;
    line("{}{};", lanes == 1 ? "" : fmt::format("for (int l = 0; l < {}; ++l) ", lanes), statement);
  }
  void assign(Value value, std::string_view formula) { each_lane(value, fmt::format("{} = {}", lane(value), formula)); }
  void pause(std::string_view reason) { line("t->resume_at = {0}; return {1}; case {0}:;", ++pauses_, reason); }

  void write_scope(const ir::Scope& scope) {
    ++depth_;
    for (const Value value : scope) {
      const ir::Type type = function_.type(value);
      if (type.kind == ir::Type::Kind::array) {
        members += fmt::format("  {}* v{};\n", c_type(type.dtype), ir::index(value));
      } else if (type.kind != ir::Type::Kind::none) {
        members += fmt::format("  {} v{}[{}];\n", c_type(type.dtype), ir::index(value), type.lanes);
      }
      write(value, function_[value]);
    }
    --depth_;
  }

  void write(Value value, const Instruction& instruction) {
    const auto operand = [&](int i) { return lane(instruction.operand(i)); };
    const auto element = [&](Value moved) {
      const bool is_vector = function_.type(moved).lanes > 1;
      return fmt::format("{}[(int64_t){}{}]", name(instruction.operands[0]), operand(1), is_vector ? " + l" : "");
    };
    const DType dtype = instruction.type.dtype;
    switch (instruction.op) {
      case Op::scalar:
      case Op::buffer:
      case Op::dimension:  // copied from the arguments at the start
      case Op::prefetch:
      case Op::fence: return;  // one thread runs at a time

      case Op::constant:
        return assign(value, fmt::format("(union {{ {} bits; {} number; }}){{{}u}}.number", c_bits(dtype),
                                         c_type(dtype), function_.constant(value)->bits));
      case Op::group_id: return assign(value, fmt::format("g->id[{}]", instruction.attribute(Attribute::axis)));
      case Op::group_count: return assign(value, fmt::format("g->count[{}]", instruction.attribute(Attribute::axis)));
      case Op::set: return assign(instruction.operands[0], operand(1));
      case Op::bitcast:
      case Op::concat: return write_concat(value, instruction);
      case Op::swizzle:
        for (int i = 0; i < instruction.type.lanes; ++i) {
          line("{}[{}] = {}[{}];", name(value), i, name(instruction.operands[0]), instruction.immediates[i]);
        }
        return;

      case Op::shared:
        return line("{} = (void*)(g->shared + {});", name(value), instruction.attribute(Attribute::offset));
      case Op::local:
        members += fmt::format("  {} local{}[{}];\n", c_type(dtype), ir::index(value),
                               instruction.attribute(Attribute::count));
        return line("{} = t->local{};", name(value), ir::index(value));
      case Op::table: return write_table(value, instruction);
      case Op::load: return assign(value, fmt::format("{} ? {} : {}", operand(2), element(value), operand(3)));
      case Op::store: {
        const Value stored = instruction.operands[2];
        return each_lane(stored, fmt::format("if ({}) {} = {}", operand(3), element(stored), lane(stored)));
      }
      case Op::atomic: {
        const auto formula = atomic_formula(instruction.attribute<ir::AtomicKind>(Attribute::atomic_kind), dtype);
        assign(value, element(value));
        return line("{} = {};", element(value), fmt::format(fmt::runtime(formula), lane(value), operand(2)));
      }
      case Op::compare_exchange:
        assign(value, element(value));
        return line("if (!memcmp(&{0}, &{1}, sizeof {0})) {0} = {2};", element(value), operand(2), operand(3));

      case Op::branch:
        line("if ({}) {{", operand(0));
        write_scope(instruction.scopes[0]);
        line("}} else {{");
        write_scope(instruction.scopes[1]);
        return line("}}");
      case Op::for_range:
        line("for ({0} = {1}; {0} < {2}; {0} += {3}) {{", lane(value), operand(0), operand(1), operand(2));
        write_scope(instruction.scopes[0]);
        return line("}}");
      case Op::loop:
        line("for (;;) {{");
        write_scope(instruction.scopes[0]);
        return line("}}");
      case Op::break_loop: return line("break;");
      case Op::continue_loop: return line("continue;");
      case Op::exit: return line("goto end;");

      case Op::sync_group: return pause("FOR_GROUP");
      case Op::sync_subgroup: return pause("FOR_SUBGROUP");
      case Op::shuffle:
      case Op::ballot: return write_exchange(value, instruction);

      default:
        return assign(
            value, fmt::format(fmt::runtime(lane_formula(instruction.op, dtype)), operand(0), operand(1), operand(2)));
    }
  }

  void write_concat(Value value, const Instruction& instruction) {
    int offset = 0;
    for (const Value part : instruction.operands) {
      line("memcpy((char*){} + {}, {}, {});", name(value), offset, name(part), function_.type(part).bytes());
      offset += function_.type(part).bytes();
    }
  }

  void write_table(Value value, const Instruction& instruction) {
    std::string numbers;
    for (const i64 bits : instruction.immediates) numbers += fmt::format("{}u,", static_cast<u64>(bits));
    line("{{ static const {} bits[] = {{{}}}; {} = (void*)bits; }}", c_bits(instruction.type.dtype), numbers,
         name(value));
  }

  /// Between the two pauses, every thread of the subgroup has its operand, and none has moved on to change it.
  void write_exchange(Value value, const Instruction& instruction) {
    const std::size_t shared = ir::index(instruction.operands[0]);
    pause("FOR_SUBGROUP");
    if (instruction.op == Op::shuffle) {
      line("memcpy({0}, subgroup[{1}].v{2}, sizeof {0});", name(value), lane(instruction.operands[1]), shared);
    } else {
      assign(value, "0");
      line("for (int i = 0; i < SUBGROUP_SIZE; ++i) {} |= (uint64_t)subgroup[i].v{}[0] << i;", lane(value), shared);
    }
    pause("FOR_SUBGROUP");
  }

  const ir::Function& function_;
  int depth_ = 0;
  int pauses_ = 0;
};

}  // namespace

std::string c_source(const ir::Function& function, const Target& target) {
  const Writer writer(function);
  return fmt::format(frame, fmt::arg("group_size", function.group_size()),
                     fmt::arg("subgroup_size", target.subgroup_size),
                     fmt::arg("shared_bytes", ir::shared_bytes(function)), fmt::arg("members", writer.members),
                     fmt::arg("body", writer.body));
}

}  // namespace c_backend
