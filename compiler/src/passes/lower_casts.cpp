// A cast gives the same bits on every target, which few instruction sets promise. This writes each cast in the few that
// the target does exactly, and in integer arithmetic. The narrow floats go through f32, rounded to odd on the way in,
// so that the whole trip rounds once.

#include <cmath>

#include "kiln/compiler/math.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {
namespace {

constexpr int f32_mantissa_bits = 23, f32_bias = 127;
constexpr u32 f32_sign = 0x8000'0000, f32_infinity = 0x7f80'0000, f32_nan = 0x7fc0'0000;

bool is_narrow_float(DType dtype) { return is_float(dtype) && size_of(dtype) < 4; }

Val<Dyn> widen_by_bits(const Val<Dyn>& x) {
  const DType from = x.dtype();
  const Val bits = cast<u32>(bitcast(x, unsigned_of_size(size_of(from))));
  if (from == DType::bf16) return bitcast<f32>(bits << 16);

  const FloatFormat& format = float_format(from);
  const Val magnitude = bits & ((1U << (bits_of(from) - 1)) - 1);
  const Val normal = (magnitude << (f32_mantissa_bits - format.mantissa_bits)) +
                     ((f32_bias - format.exponent_bias) << f32_mantissa_bits);
  const Val subnormal =
      bitcast<u32>(cast<f32>(cast<i32>(magnitude)) * std::ldexp(1.0F, 1 - format.exponent_bias - format.mantissa_bits));
  const Val finite = select(magnitude < (1U << format.mantissa_bits), subnormal, normal);
  const Val special = select(magnitude == format.infinity, f32_infinity, f32_nan);
  return bitcast<f32>(select(magnitude > format.largest, special, finite) | (bits << (32 - bits_of(from)) & f32_sign));
}

Val<Dyn> narrow_by_bits(const Val<Dyn>& x, DType to) {
  const FloatFormat& format = float_format(to);
  const int dropped = f32_mantissa_bits - format.mantissa_bits;
  const auto rounded = [&](const Val<u32>& bits) {
    return (bits + ((1U << (dropped - 1)) - 1) + (bits >> dropped & 1)) >> dropped;
  };
  const Val bits = bitcast<u32>(x), magnitude = bits & ~f32_sign;
  const auto finish = [&](const Val<u32>& number) {
    return bitcast(cast(select(magnitude > f32_infinity, format.nan, number), unsigned_of_size(size_of(to))), to);
  };
  if (to == DType::bf16) return finish(rounded(bits));

  // Adding a number whose last place is the least subnormal leaves the rounded subnormal in the low bits.
  const float aligner = std::ldexp(1.0F, 1 - format.exponent_bias + dropped);
  const Val subnormal = bitcast<u32>(bitcast<f32>(magnitude) + aligner) - std::bit_cast<u32>(aligner);
  const u32 rebias = (f32_bias - format.exponent_bias) << f32_mantissa_bits;
  const Val normal = min(rounded(magnitude - rebias), is_fp8(to) ? format.largest : format.infinity);
  return finish(select(magnitude < rebias + (1U << f32_mantissa_bits), subnormal, normal) |
                (bits & f32_sign) >> (32 - bits_of(to)));
}

class CastLowerer {
 public:
  explicit CastLowerer(const Target& target) : target_(target) {}

  Val<Dyn> convert(const Val<Dyn>& x, DType to) const {
    const DType from = x.dtype();
    if (from == to) return x;
    if (to == DType::boolean) return is_float(from) ? bitcast(x, unsigned_of_size(size_of(from))) << 1 != 0 : x != 0;
    if (from == DType::boolean) return is_float(to) ? select(x, constant(1, to), 0) : cast(x, to);
    if (is_narrow_float(from)) return convert(has_casts(from) ? cast(x, DType::f32) : widen_by_bits(x), to);
    if (is_narrow_float(to)) {
      const Val single = to_f32_for(x, to);
      return has_casts(to) ? cast(single, to) : narrow_by_bits(single, to);
    }
    if (is_float(from)) return is_float(to) ? between_f32_and_f64(x, to) : to_integer(x, to);
    return cast(is_float(to) && size_of(from) < 4 ? cast(x, DType::i32) : x, to);
  }

 private:
  bool has_casts(DType narrow) const {
    return target_.has(is_fp8(narrow)         ? Feature::fp8_casts
                       : narrow == DType::f16 ? Feature::f16_casts
                                              : Feature::bf16_casts);
  }

  /// An f32 that rounds to the same `narrow` value as `x` does.
  Val<Dyn> to_f32_for(const Val<Dyn>& x, DType narrow) const {
    if (x.dtype() == DType::f64) {
      const Val nearest = convert(x, DType::f32);
      const Val have = abs(convert(nearest, DType::f64)), want = abs(x);
      const Val bits = bitcast<u32>(nearest);
      return bitcast<f32>(select(have > want, (bits - 1) | 1, select(have < want, bits | 1, bits)));
    }
    // An integer that f32 cannot hold overflows every narrow type but bf16.
    if (!is_integer(x.dtype()) || size_of(x.dtype()) < 4 || narrow != DType::bf16) return convert(x, DType::f32);
    const DType natural = unsigned_of_size(size_of(x.dtype()));
    const Val magnitude = cast(abs(x), natural);
    const Val last_place = 1 << cast(max(bits_of(natural) - 24 - cast<i32>(clz(magnitude)), 0), natural);
    const Val lost = magnitude & (last_place - 1);
    const Val odd = cast<f32>(select(lost == 0, magnitude, (magnitude - lost) | last_place));
    return is_signed(x.dtype()) ? select(x < 0, -odd, odd) : odd;
  }

  Val<Dyn> between_f32_and_f64(const Val<Dyn>& x, DType to) const {
    const Val plain = cast(x, to);
    if (target_.has(Feature::subnormal_casts)) return plain;
    const double least = std::ldexp(1.0, 1 - f32_bias - f32_mantissa_bits);
    if (to == DType::f64) {
      const Val bits = bitcast<i32>(x), magnitude = bits & ~f32_sign;
      const Val subnormal = bitcast<u64>(cast<f64>(magnitude) * least) | cast<u64>(bits < 0) << 63;
      return select(magnitude < (1 << f32_mantissa_bits), bitcast<f64>(subnormal), plain);
    }
    const Val is_subnormal = abs(x) < std::ldexp(1.0, 1 - f32_bias);
    const Val steps = cast<u32>(round(select(is_subnormal, abs(x), 0) * (1 / least)));
    return bitcast<f32>(
        select(is_subnormal, steps | (cast<u32>(bitcast<u64>(x) >> 32) & f32_sign), bitcast<u32>(plain)));
  }

  Val<Dyn> to_integer(const Val<Dyn>& x, DType to) const {
    if (x.dtype() == DType::f32 && size_of(to) <= 4 && target_.has(Feature::saturating_casts)) return cast(x, to);
    const double low = lowest(to).real(), beyond = std::ldexp(1.0, bits_of(to) - (is_signed(to) ? 1 : 0));
    const Val in_range = select((x >= low) & (x < beyond), x, 0);
    const Val truncated = cast(size_of(to) < 4 ? cast(in_range, DType::i32) : in_range, to);
    return select(x >= beyond, highest(to), select(x < low, lowest(to), truncated));
  }

  const Target& target_;
};

}  // namespace

void lower_casts(ir::Function& function, const Target& target) {
  rewrite(function, target, [&](Edit& edit) {
    if (edit.op != Op::cast || (is_integer(edit.type.dtype) && is_integer(edit.operand(0).dtype()))) return;
    edit.replace(CastLowerer(target).convert(edit.operand(0), edit.type.dtype));
  });
}

}  // namespace kiln
