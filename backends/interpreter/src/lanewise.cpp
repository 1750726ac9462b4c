#include "lanewise.hpp"

#include <algorithm>
#include <cmath>

#include "kiln/ir/evaluate.hpp"

namespace kiln::interpreter {
namespace {

using ir::Op;

struct Loop {
  const Inputs& inputs;
  u64* results;
  int count;

  /// Returns true, so that a `switch` can say in one line that it has a loop for an op.
  template <class F>
  bool operator()(F f) const {
    const auto [a, b, c] = inputs;
    u64* __restrict out = results;
    for (int i = 0, end = count; i < end; ++i) out[i] = f(a[i], b[i], c[i]);
    return true;
  }
};

u64 sign_bit(DType dtype) { return is_signed(dtype) ? u64{1} << (bits_of(dtype) - 1) : 0; }

bool compute_integers(Op op, DType dtype, DType to, const Loop& loop) {
  const u64 mask = all_bits(to), sign = sign_bit(dtype), count_mask = bits_of(dtype) - 1;
  const auto extend = [=](u64 a) { return (a ^ sign) - sign; };
  const auto less = [=](u64 a, u64 b) { return (a ^ sign) < (b ^ sign); };
  switch (op) {
    case Op::add: return loop([=](u64 a, u64 b, u64) { return (a + b) & mask; });
    case Op::sub: return loop([=](u64 a, u64 b, u64) { return (a - b) & mask; });
    case Op::mul: return loop([=](u64 a, u64 b, u64) { return a * b & mask; });
    case Op::min: return loop([=](u64 a, u64 b, u64) { return less(a, b) ? a : b; });
    case Op::max: return loop([=](u64 a, u64 b, u64) { return less(a, b) ? b : a; });
    case Op::bit_and: return loop([](u64 a, u64 b, u64) { return a & b; });
    case Op::bit_or: return loop([](u64 a, u64 b, u64) { return a | b; });
    case Op::bit_xor: return loop([](u64 a, u64 b, u64) { return a ^ b; });
    case Op::bit_not: return loop([=](u64 a, u64, u64) { return a ^ mask; });
    case Op::shl: return loop([=](u64 a, u64 b, u64) { return a << (b & count_mask) & mask; });
    case Op::shr:
      return loop(
          [=](u64 a, u64 b, u64) { return (((a ^ sign) >> (b & count_mask)) - (sign >> (b & count_mask))) & mask; });
    case Op::eq: return loop([](u64 a, u64 b, u64) { return a == b; });
    case Op::ne: return loop([](u64 a, u64 b, u64) { return a != b; });
    case Op::lt: return loop([=](u64 a, u64 b, u64) { return less(a, b); });
    case Op::le: return loop([=](u64 a, u64 b, u64) { return !less(b, a); });
    case Op::within: return loop([](u64 a, u64 b, u64) { return a < b; });
    case Op::cast: return is_integer(to) && loop([=](u64 a, u64, u64) { return extend(a) & mask; });
    case Op::div:
    case Op::rem:
      return loop([=](u64 a, u64 b, u64) {
        if (b == 0 || ((a | b) & sign) != 0) return ir::evaluate(op, {dtype, a}, {dtype, b}).bits;
        return op == Op::div ? a / b : a % b;
      });
    default: return false;
  }
}

template <class Float, class Bits>
bool compute_floats(Op op, const Loop& loop) {
  const auto real = [](u64 bits) { return std::bit_cast<Float>(static_cast<Bits>(bits)); };
  const auto floats = [&](auto f) {
    return loop([=](u64 a, u64 b, u64 c) { return Scalar(f(real(a), real(b), real(c))).bits; });
  };
  switch (op) {
    case Op::add: return floats([](Float a, Float b, Float) { return a + b; });
    case Op::sub: return floats([](Float a, Float b, Float) { return a - b; });
    case Op::mul: return floats([](Float a, Float b, Float) { return a * b; });
    case Op::fma: return floats([](Float a, Float b, Float c) { return std::fma(a, b, c); });
    case Op::eq: return floats([](Float a, Float b, Float) { return a == b; });
    case Op::ne: return floats([](Float a, Float b, Float) { return a != b; });
    case Op::lt: return floats([](Float a, Float b, Float) { return a < b; });
    case Op::le: return floats([](Float a, Float b, Float) { return a <= b; });
    default: return false;
  }
}

u64 undefined_bits(const Step& step, u64 a, u64 b, u64 in_a, u64 in_b, u64 in_c) {
  const DType from = step.operands[0].dtype, to = step.result.dtype;
  switch (step.op) {
    case Op::bit_and: return (in_a & in_b) | (in_a & b) | (a & in_b);
    case Op::bit_or: return (in_a & in_b) | (in_a & ~b) | (~a & in_b);
    case Op::bit_xor:
    case Op::bit_not: return in_a | in_b;
    case Op::shl:
    case Op::shr: return in_b != 0 ? all_bits(to) : ir::evaluate(step.op, {from, in_a}, {from, b}).bits;
    case Op::select: return in_a != 0 ? all_bits(to) : a != 0 ? in_b : in_c;
    default: break;
  }
  if (step.op == Op::cast && is_integer(from) && is_integer(to)) return ir::convert({from, in_a}, to).bits;
  return (in_a | in_b | in_c) != 0 ? all_bits(to) : 0;
}

}  // namespace

void compute(const Step& step, const Inputs& inputs, u64* results, int count) {
  const Op op = step.op;
  const DType dtype = step.operands[0].dtype, to = step.result.dtype;
  const Loop loop{inputs, results, count};
  if (op == Op::select && loop([](u64 a, u64 b, u64 c) { return (b & -a) | (c & (a - 1)); })) return;
  if (!is_float(dtype) && compute_integers(op, dtype, to, loop)) return;
  if (dtype == DType::f32 && compute_floats<f32, u32>(op, loop)) return;
  if (dtype == DType::f64 && compute_floats<f64, u64>(op, loop)) return;

  const auto [a, b, c] = inputs;
  for (int i = 0; i < count; ++i) {
    if (i > 0 && a[i] == a[i - 1] && b[i] == b[i - 1] && c[i] == c[i - 1]) {
      results[i] = results[i - 1];
    } else if (op == Op::cast) {
      results[i] = ir::convert({dtype, a[i]}, to).bits;
    } else {
      results[i] = ir::evaluate(op, {dtype, a[i]}, {dtype, b[i]}, {dtype, c[i]}).bits;
    }
  }
}

bool trace_undefined(const Step& step, const Inputs& inputs, const Inputs& undefined, u64* results, int count) {
  u64 any = 0;
  for (int i = 0; i < count; ++i) {
    results[i] = undefined_bits(step, inputs[0][i], inputs[1][i], undefined[0][i], undefined[1][i], undefined[2][i]);
    any |= results[i];
  }
  return any != 0;
}

bool wraps(Op op, Scalar a, Scalar b) {
  const auto leaves_type = [&](auto x, auto y) {
    decltype(x) result = 0;
    const bool overflows = op == Op::add   ? __builtin_add_overflow(x, y, &result)
                           : op == Op::sub ? __builtin_sub_overflow(x, y, &result)
                           : op == Op::mul ? __builtin_mul_overflow(x, y, &result)
                                           : __builtin_mul_overflow(x, u64{1} << (b.bits % bits_of(a.dtype)), &result);
    return overflows || Scalar(a.dtype, result).integer() != static_cast<i64>(result);
  };
  return is_signed(a.dtype) ? leaves_type(a.integer(), b.integer()) : leaves_type(a.bits, b.bits);
}

}  // namespace kiln::interpreter
