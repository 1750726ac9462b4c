// Arithmetic, comparisons and casts. Floats use the intrinsics that name their rounding, which nothing fuses; integers
// compute unsigned and at least 32 bits wide, where C++ wraps too.

#include <algorithm>

#include "writer.hpp"

namespace kiln::cuda {
namespace {

std::string_view symbol(Op op) {
  switch (op) {
    case Op::add: return "+";
    case Op::sub: return "-";
    case Op::mul: return "*";
    case Op::div: return "/";
    case Op::rem: return "%";
    case Op::bit_and: return "&";
    case Op::bit_or: return "|";
    case Op::bit_xor: return "^";
    case Op::shl: return "<<";
    case Op::shr: return ">>";
    case Op::eq: return "==";
    case Op::ne: return "!=";
    case Op::lt: return "<";
    case Op::le: return "<=";
    default: fail(ErrorKind::internal, "the cuda backend was given {}, which is not in the lowered form", op);
  }
}

std::string integer_expression(const ir::Instruction& instruction, DType dtype, const std::string& a,
                               const std::string& b) {
  const bool is_wide = size_of(dtype) == 8;
  const std::string_view wrapping = is_wide ? "u64" : "u32";
  switch (instruction.op) {
    case Op::add:
    case Op::sub:
    case Op::mul:
      if (instruction.no_wrap) break;
      [[fallthrough]];
    case Op::shl: return fmt::format("{0}({1}) {2} {0}({3})", wrapping, a, symbol(instruction.op), b);
    case Op::neg: return fmt::format("0 - {}({})", wrapping, a);
    case Op::abs: return is_signed(dtype) ? fmt::format("{1} < 0 ? 0 - {0}({1}) : {0}({1})", wrapping, a) : a;
    case Op::min: return fmt::format("{0} < {1} ? {0} : {1}", a, b);
    case Op::max: return fmt::format("{0} < {1} ? {1} : {0}", a, b);
    case Op::mul_hi: return fmt::format("__{}mul{}hi({}, {})", is_signed(dtype) ? "" : "u", is_wide ? "64" : "", a, b);
    case Op::bit_not: return (dtype == DType::boolean ? "!" : "~") + a;
    case Op::popcount: return fmt::format("__popc({})", a);
    case Op::clz: return fmt::format("__clz({})", a);
    case Op::ctz: return fmt::format("__clz(__brev({}))", a);
    case Op::reverse_bits: return fmt::format("__brev({})", a);
    default: break;
  }
  return fmt::format("{} {} {}", a, symbol(instruction.op), b);
}

class LanewiseWriter {
 public:
  LanewiseWriter(Writer& writer, Value value)
      : w_(writer),
        value_(value),
        instruction_(writer.function[value]),
        op_(instruction_.op),
        type_(instruction_.type),
        from_(writer.function.type(instruction_.operands.back()).dtype) {}

  void write() {
    if (op_ == Op::cast && is_float(type_.dtype) && size_of(type_.dtype) < 4) return narrow_floats();
    if (works_on_words()) return write_words();
    std::vector<std::string> lanes(type_.lanes);
    for (int i = 0; i < type_.lanes; ++i) lanes[i] = op_ == Op::cast ? cast(i) : compute(i);
    w_.define(value_, lanes);
  }

 private:
  bool is_half_arithmetic() const {
    return is_float(from_) && size_of(from_) == 2 && op_ != Op::select && op_ != Op::cast;
  }
  Typed operand(std::size_t which, int i) const {
    return which < instruction_.operands.size() ? w_.typed(instruction_.operands[which], i) : Typed{};
  }

  bool works_on_words() const {
    if (!Writer::is_packed(type_)) return false;
    if (op_ == Op::select) return w_.function[instruction_.operands[0]].op == Op::splat;
    return is_half_arithmetic() || op_ == Op::bit_and || op_ == Op::bit_or || op_ == Op::bit_xor;
  }

  void write_words() {
    const std::size_t count = instruction_.operands.size();
    const auto a = w_.registers(instruction_.operands[op_ == Op::select ? 1 : 0]),
               b = w_.registers(instruction_.operands[count - 1]);
    const auto middle = op_ == Op::fma ? w_.registers(instruction_.operands[1]) : b;
    std::vector<std::string> words(a.size());
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (is_half_arithmetic()) {
        words[i] = half_arithmetic(DType::u32, a[i], middle[i], b[i]);
      } else if (op_ == Op::select) {
        words[i] = w_.let(DType::u32, fmt::format("{} ? {} : {}", operand(0, 0).code, a[i].code, b[i].code));
      } else {
        words[i] = w_.let(DType::u32, fmt::format("{} {} {}", a[i].code, symbol(op_), b[i].code));
      }
    }
    w_.define_words(value_, words);
  }

  std::string half_arithmetic(DType result, const Typed& a, const Typed& b, const Typed& c) {
    const std::string name = fmt::format("{}{}.{}{}", op_, instruction_.fast && op_ != Op::fma ? "" : ".rn", from_,
                                         result == DType::u32 ? "x2" : "");
    return op_ == Op::fma ? w_.ptx(result, name, {a, b, c}) : w_.ptx(result, name, {a, b});
  }

  std::string compute(int i) {
    const Typed a = operand(0, i), b = operand(1, i), c = operand(2, i);
    if (op_ == Op::select) return w_.let(from_, fmt::format("{} ? {} : {}", a.code, b.code, c.code));
    if (is_half_arithmetic()) return half_arithmetic(from_, a, b, c);
    if (!is_float(from_)) return w_.let(type_.dtype, integer_expression(instruction_, from_, a.code, b.code));
    if (op_ == Op::min || op_ == Op::max) return w_.ptx(from_, fmt::format("{}.NaN.f32", op_), {a, b});
    if (from_ == DType::f32 && instruction_.fast) {
      if (op_ == Op::div) return w_.ptx(from_, "div.full.f32", {a, b});
      if (op_ == Op::sqrt || is_math(op_)) return w_.ptx(from_, approximate_instruction(), {a});
    }
    return w_.let(type_.dtype, float_expression(a.code, b.code, c.code));
  }

  std::string approximate_instruction() const {
    const std::string_view name = op_ == Op::exp2 ? "ex2" : op_ == Op::log2 ? "lg2" : to_string(op_);
    return fmt::format("{}.approx{}.f32", name, op_ == Op::tanh ? "" : ".ftz");
  }

  std::string float_expression(const std::string& a, const std::string& b, const std::string& c) const {
    const bool is_single = from_ == DType::f32;
    const std::string_view prefix = is_single ? "__f" : "__d", suffix = is_single ? "f" : "";
    switch (op_) {
      case Op::add:
      case Op::sub:
      case Op::mul:
      case Op::div:
        if (instruction_.fast) break;
        return fmt::format("{}{}_rn({}, {})", prefix, op_, a, b);
      case Op::sqrt: return fmt::format("{}sqrt_rn({})", prefix, a);
      case Op::fma: return fmt::format("__fma{}_rn({}, {}, {})", suffix, a, b, c);
      case Op::neg: return "-" + a;
      case Op::abs: return fmt::format("fabs{}({})", suffix, a);
      case Op::round: return fmt::format("rint{}({})", suffix, a);
      case Op::floor:
      case Op::ceil:
      case Op::trunc: return fmt::format("{}{}({})", op_, suffix, a);
      default: break;
    }
    return fmt::format("{} {} {}", a, symbol(op_), b);
  }

  std::string cast(int i) {
    const DType to = type_.dtype;
    const Typed a = operand(0, i);
    if (from_ == DType::bf16) return w_.let(to, fmt::format("__uint_as_float(u32({}) << 16)", a.code));
    if (from_ == DType::f16) return w_.ptx(to, "cvt.f32.f16", {a});
    if (is_fp8(from_)) {
      const std::string halves =
          w_.ptx(DType::u32, fmt::format("cvt.rn.f16x2.{}x2", from_), {{DType::u16, "u16(" + a.code + ")"}});
      return w_.ptx(to, "cvt.f32.f16", {{DType::u16, "u16(" + halves + ")"}});
    }
    if (from_ == DType::f32 && is_integer(to) && size_of(to) <= 4) {
      // PTX saturates, where a C++ cast would be undefined.
      return w_.let(to,
                    w_.ptx(DType::u32, fmt::format("cvt.rzi.{}{}.f32", is_signed(to) ? 's' : 'u', bits_of(to)), {a}));
    }
    return w_.let(to, a.code);
  }

  /// The hardware narrows two floats at a time.
  void narrow_floats() {
    const bool to_fp8 = is_fp8(type_.dtype);
    const std::string name = fmt::format("cvt.rn{}.{}x2.f32", to_fp8 ? ".satfinite" : "", type_.dtype);
    std::vector<std::string> pairs, words;
    for (int i = 0; i < type_.lanes; i += 2) {
      pairs.push_back(w_.ptx(to_fp8 ? DType::u16 : DType::u32, name,
                             {operand(0, std::min(i + 1, type_.lanes - 1)), operand(0, i)}));
    }
    for (std::size_t i = 0; to_fp8 && i < pairs.size(); i += 2) {
      words.push_back(w_.let(
          DType::u32, fmt::format("__byte_perm({}, {}, 0x5410)", pairs[i], pairs[std::min(i + 1, pairs.size() - 1)])));
    }
    w_.define_words(value_, to_fp8 ? words : pairs);
  }

  Writer& w_;
  Value value_;
  const ir::Instruction& instruction_;
  Op op_;
  ir::Type type_;
  DType from_;
};

}  // namespace

void write_lanewise(Writer& writer, Value value) { LanewiseWriter(writer, value).write(); }

}  // namespace kiln::cuda
