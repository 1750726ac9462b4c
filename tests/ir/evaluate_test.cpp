// The evaluator defines arithmetic for every backend, so it is itself checked against MPFR and GMP.

#include "kiln/ir/evaluate.hpp"

#include <mpfr.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <random>

#include "conformance/values.hpp"

namespace kiln::test {
namespace {

using ir::Op;

/// A float type as its standard describes it, and not as Kiln's tables do.
struct Format {
  int exponent_bits, mantissa_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {5, 10};
    case DType::bf16: return {8, 7};
    case DType::f32: return {8, 23};
    case DType::f64: return {11, 52};
    case DType::e4m3: return {4, 3};
    default: return {5, 2};
  }
}

class Real {
 public:
  explicit Real(mpfr_prec_t precision) { mpfr_init2(value_, precision); }
  explicit Real(Scalar scalar) : Real(64) {
    if (!is_float(scalar.dtype)) {
      is_signed(scalar.dtype) ? mpfr_set_si(value_, scalar.integer(), MPFR_RNDN)
                              : mpfr_set_ui(value_, scalar.bits, MPFR_RNDN);
      return;
    }
    const Format format = format_of(scalar.dtype);
    const u64 hidden = u64{1} << format.mantissa_bits, mantissa = scalar.bits & (hidden - 1);
    const i64 top = (1 << format.exponent_bits) - 1,
              exponent = static_cast<i64>(scalar.bits >> format.mantissa_bits) & top;
    if (exponent == top && (scalar.dtype != DType::e4m3 || mantissa == hidden - 1)) {
      mantissa == 0 ? mpfr_set_inf(value_, 1) : mpfr_set_nan(value_);
    } else {
      mpfr_set_ui_2exp(value_, exponent == 0 ? mantissa : mantissa + hidden,
                       std::max<i64>(exponent, 1) - format.bias() - format.mantissa_bits, MPFR_RNDN);
    }
    mpfr_setsign(value_, value_, static_cast<int>(scalar.bits >> (bits_of(scalar.dtype) - 1)), MPFR_RNDN);
  }
  Real(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }

  operator mpfr_ptr() const { return value_; }

 private:
  mutable mpfr_t value_;
};

/// Whether `actual` is what `compute(result)` gives when it is rounded once to `actual`'s type.
template <class F>
bool is_rounded_once(Scalar actual, F compute) {
  const Format format = format_of(actual.dtype);
  const Real expected(format.mantissa_bits + 1), found(actual);
  int direction = compute(expected);
  const mpfr_exp_t emin = mpfr_get_emin(), emax = mpfr_get_emax();
  mpfr_set_emin(2 - format.bias() - format.mantissa_bits);
  mpfr_set_emax(format.bias() + (actual.dtype == DType::e4m3 ? 2 : 1));
  direction = mpfr_check_range(expected, direction, MPFR_RNDN);
  mpfr_subnormalize(expected, direction, MPFR_RNDN);
  mpfr_set_emin(emin);
  mpfr_set_emax(emax);

  if ((mpfr_nan_p)(expected) != 0) return (mpfr_nan_p)(found) != 0;
  if (is_fp8(actual.dtype)) {
    const double largest = actual.dtype == DType::e4m3 ? 448 : 57344;
    mpfr_set_d(expected, std::clamp(mpfr_get_d(expected, MPFR_RNDN), -largest, largest), MPFR_RNDN);
  }
  return mpfr_equal_p(expected, found) != 0 && ((mpfr_signbit)(expected) != 0) == ((mpfr_signbit)(found) != 0);
}

int compute_float(Op op, mpfr_ptr result, mpfr_ptr a, mpfr_ptr b, mpfr_ptr c) {
  constexpr mpfr_rnd_t nearest = MPFR_RNDN;
  if ((op == Op::min || op == Op::max) && mpfr_unordered_p(a, b) != 0) return mpfr_add(result, a, b, nearest);
  switch (op) {
    case Op::add: return mpfr_add(result, a, b, nearest);
    case Op::sub: return mpfr_sub(result, a, b, nearest);
    case Op::mul: return mpfr_mul(result, a, b, nearest);
    case Op::div: return mpfr_div(result, a, b, nearest);
    case Op::neg: return mpfr_neg(result, a, nearest);
    case Op::abs: return mpfr_abs(result, a, nearest);
    case Op::min:
    case Op::min_num: return mpfr_min(result, a, b, nearest);
    case Op::max:
    case Op::max_num: return mpfr_max(result, a, b, nearest);
    case Op::fma: return mpfr_fma(result, a, b, c, nearest);
    case Op::sqrt: return mpfr_sqrt(result, a, nearest);
    case Op::floor: return mpfr_rint_floor(result, a, nearest);
    case Op::ceil: return mpfr_rint_ceil(result, a, nearest);
    case Op::trunc: return mpfr_rint_trunc(result, a, nearest);
    default: return mpfr_rint_roundeven(result, a, nearest);
  }
}

bool compare(Op op, mpfr_ptr a, mpfr_ptr b) {
  if (op == Op::eq || op == Op::ne) return (mpfr_equal_p(a, b) != 0) == (op == Op::eq);
  return (op == Op::lt ? mpfr_less_p(a, b) : mpfr_lessequal_p(a, b)) != 0;
}

class Integer {
 public:
  explicit Integer(Scalar scalar) {
    is_signed(scalar.dtype) ? mpz_init_set_si(value_, scalar.integer()) : mpz_init_set_ui(value_, scalar.bits);
  }
  Integer(const Integer&) = delete;
  ~Integer() { mpz_clear(value_); }

  operator mpz_ptr() const { return value_; }

  Scalar wrapped(DType dtype) const {
    mpz_fdiv_r_2exp(value_, value_, bits_of(dtype));
    return {dtype, mpz_get_ui(value_)};
  }
  Scalar saturated(DType dtype) const {
    if (mpz_cmp(value_, Integer(lowest(dtype))) < 0) return lowest(dtype);
    return mpz_cmp(value_, Integer(highest(dtype))) > 0 ? highest(dtype) : wrapped(dtype);
  }

 private:
  mutable mpz_t value_;
};

Scalar compute_integer(Op op, Scalar x, Scalar y) {
  const int bits = bits_of(x.dtype);
  const Integer a(x), b(y), pattern(x.bits), result(0);
  switch (op) {
    case Op::add:
    case Op::add_sat: mpz_add(result, a, b); break;
    case Op::sub:
    case Op::sub_sat: mpz_sub(result, a, b); break;
    case Op::mul:
    case Op::mul_hi:
      mpz_mul(result, a, b);
      mpz_fdiv_q_2exp(result, result, op == Op::mul ? 0 : bits);
      break;
    case Op::div: y.bits == 0 ? mpz_set_ui(result, 0) : mpz_tdiv_q(result, a, b); break;
    case Op::rem: y.bits == 0 ? mpz_set(result, a) : mpz_tdiv_r(result, a, b); break;
    case Op::neg: mpz_neg(result, a); break;
    case Op::abs: mpz_abs(result, a); break;
    case Op::min: return mpz_cmp(a, b) < 0 ? x : y;
    case Op::max: return mpz_cmp(a, b) > 0 ? x : y;
    case Op::bit_and: mpz_and(result, a, b); break;
    case Op::bit_or: mpz_ior(result, a, b); break;
    case Op::bit_xor: mpz_xor(result, a, b); break;
    case Op::bit_not: mpz_com(result, a); break;
    case Op::shl: mpz_mul_2exp(result, a, mpz_fdiv_ui(b, bits)); break;
    case Op::shr: mpz_fdiv_q_2exp(result, a, mpz_fdiv_ui(b, bits)); break;
    case Op::popcount: return {x.dtype, mpz_popcount(pattern)};
    case Op::clz: return {x.dtype, bits - (x.bits == 0 ? 0 : mpz_sizeinbase(pattern, 2))};
    case Op::ctz: return {x.dtype, std::min<u64>(mpz_scan1(pattern, 0), bits)};
    case Op::within: return mpz_cmp(pattern, Integer(y.bits)) < 0;
    default:
      for (int bit = 0; bit < bits; ++bit) {
        if (mpz_tstbit(pattern, bit) != 0) mpz_setbit(result, bits - 1 - bit);
      }
  }
  return op == Op::add_sat || op == Op::sub_sat ? result.saturated(x.dtype) : result.wrapped(x.dtype);
}

bool is_right(Op op, Scalar a, Scalar b, Scalar c) {
  const Scalar actual = ir::evaluate(op, a, b, c);
  if (ir::is_comparison(op) && op != Op::within) return actual == Scalar(compare(op, Real(a), Real(b)));
  if (!is_float(a.dtype)) return actual == compute_integer(op, a, b);
  return is_rounded_once(actual, [&](mpfr_ptr result) { return compute_float(op, result, Real(a), Real(b), Real(c)); });
}

bool is_right(Scalar from, DType to) {
  const Scalar actual = ir::convert(from, to);
  const Real real(from);
  if (to == DType::boolean) return actual == Scalar((mpfr_zero_p)(real) == 0);
  if (is_float(to))
    return is_rounded_once(actual, [&](mpfr_ptr result) { return (mpfr_set)(result, real, MPFR_RNDN); });
  if (!is_float(from.dtype)) return actual == Integer(from).wrapped(to);
  if ((mpfr_inf_p)(real) != 0) return actual == ((mpfr_signbit)(real) != 0 ? lowest(to) : highest(to));
  const Integer whole(0);
  mpfr_get_z(whole, real, MPFR_RNDZ);  // 0 for a NaN
  return actual == whole.saturated(to);
}

/// Random bits, often with a long run of zeros or ones at the end, which puts them at or beside a tie.
Scalar random_value(DType dtype, std::mt19937_64& random) {
  const u64 tail = (u64{1} << random() % bits_of(dtype)) - 1, bits = random();
  return {dtype, std::array{bits, bits & ~tail, bits | tail, (bits & ~tail) | 1}[random() % 4]};
}

}  // namespace

TEST_CASE("the evaluator's arithmetic agrees with MPFR and GMP", "[evaluate]") {
  std::mt19937_64 random(1);
  for (const DType dtype : all_dtypes) {
    const std::vector<Scalar> edges = edge_values(dtype);
    std::vector<std::array<Scalar, 3>> cases;
    for (const Scalar a : edges) {
      for (const Scalar b : edges) cases.push_back({a, b, edges[random() % edges.size()]});
    }
    for (int i = 0; i < 3000 && !is_fp8(dtype); ++i) {
      const Scalar a = random_value(dtype, random), b = random_value(dtype, random);
      // A sum that nearly cancels shows whether fma kept the whole product.
      const Scalar near = is_float(dtype) ? ir::evaluate(Op::neg, ir::evaluate(Op::mul, a, b)) : a;
      cases.push_back({a, b, i % 2 == 0 ? near : random_value(dtype, random)});
    }
    for (const Op op : exact_ops(dtype)) {
      const auto wrong = std::ranges::find_if(cases, [&](const auto& x) { return !is_right(op, x[0], x[1], x[2]); });
      if (wrong == cases.end())
        SUCCEED();
      else
        FAIL_CHECK(to_string(op) << " of " << describe((*wrong)[0]) << ", " << describe((*wrong)[1]) << ", "
                                 << describe((*wrong)[2]));
    }
  }
}

TEST_CASE("the evaluator's casts agree with MPFR and GMP, for all values of the small types", "[evaluate]") {
  std::mt19937_64 random(2);
  for (const DType from : all_dtypes) {
    std::vector<Scalar> values = size_of(from) <= 2 ? all_values(from) : edge_values(from);
    while (size_of(from) > 2 && values.size() < 20'000) {
      // Most doubles are far outside the other types.
      Scalar value = random_value(from, random);
      if (from == DType::f64 && values.size() % 4 != 0)
        value.bits = (value.bits & ~(u64{0x7ff} << 52)) | (870 + random() % 290) << 52;
      values.push_back(value);
    }
    for (const DType to : all_dtypes) {
      if (to == from) continue;
      const auto wrong = std::ranges::find_if(values, [&](Scalar value) { return !is_right(value, to); });
      if (wrong == values.end())
        SUCCEED();
      else
        FAIL_CHECK(describe(*wrong) << " became " << describe(ir::convert(*wrong, to)));
    }
  }
}

}  // namespace kiln::test
