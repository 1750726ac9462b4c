// Replaces each math op by the math library's code. No backend needs a library of its own, and all have one set of
// bounds.

#include "../math/math.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

math::Real precise(Op op, const math::Real& x, const math::Real& y) {
  switch (op) {
    case Op::exp: return math::exp(x);
    case Op::exp2: return math::exp2(x);
    case Op::expm1: return math::expm1(x);
    case Op::log: return math::log(x);
    case Op::log2: return math::log2(x);
    case Op::log1p: return math::log1p(x);
    case Op::pow: return math::pow(x, y);
    case Op::sin: return math::sin(x);
    case Op::cos: return math::cos(x);
    case Op::tan: return math::tan(x);
    case Op::asin: return math::asin(x);
    case Op::acos: return math::acos(x);
    case Op::atan: return math::atan(x);
    case Op::atan2: return math::atan2(x, y);
    case Op::sinh: return math::sinh(x);
    case Op::cosh: return math::cosh(x);
    case Op::tanh: return math::tanh(x);
    case Op::asinh: return math::asinh(x);
    case Op::acosh: return math::acosh(x);
    case Op::atanh: return math::atanh(x);
    case Op::hypot: return math::hypot(x, y);
    case Op::erf: return math::erf(x);
    case Op::rsqrt: return 1 / sqrt(x);
    default: fail(ErrorKind::internal, "{} is not a math op", op);
  }
}

}  // namespace

void lower_math(ir::Function& function, const Target& target) {
  rewrite(function, target, [](Edit& edit) {
    if (!is_math(edit.op)) return;
    const DType dtype = edit.type.dtype == DType::f64 ? DType::f64 : DType::f32;
    const math::Real x = cast(edit.operand(0), dtype), y = cast(edit.operand(edit.operand_count() - 1), dtype);
    const auto fast = edit.instruction.fast && dtype == DType::f32 ? math::approximate(edit.op, x, y) : std::nullopt;
    edit.replace(cast(fast ? *fast : precise(edit.op, x, y), edit.type.dtype));
  });
}

}  // namespace kiln
