#include "type_rules.hpp"

#include <algorithm>

namespace kiln::ir::rules {
namespace {

using Kind = Type::Kind;

Type readable_array(Checker c, int operand) {
  return c.holder(operand, {Op::buffer, Op::shared, Op::local, Op::table});
}
Type writable_array(Checker c, int operand) { return c.writable(operand, {Op::buffer, Op::shared, Op::local}); }

void elements(Checker c, DType dtype) {
  for (const i64 bits : c.instruction.immediates) {
    c.require(Scalar(dtype, bits).bits == static_cast<u64>(bits), "{:#x} is no {}", bits, dtype);
  }
}

/// The elements of the fragment that an instruction's `use`, `m`, `n` and `k` describe.
i64 fragment_size(Checker c, MatrixUse use) {
  const i64 m = c.attribute(Attribute::m), n = c.attribute(Attribute::n), k = c.attribute(Attribute::k);
  return use == MatrixUse::a ? m * k : use == MatrixUse::b ? k * n : m * n;
}

DType accumulator_of(DType input) {
  return is_integer(input) ? DType::i32 : input == DType::f64 ? DType::f64 : DType::f32;
}

/// Operands from `first` on are a tile's shared array and offset; coordinates follow from `coordinates` on.
void tile_transfer(Checker c, Type element, int first, int coordinates) {
  c.require(c.holder(first, {Op::shared}) == element, "the tile must hold the map's {}", element);
  const i64 needed = c.definition(0).attribute(Attribute::swizzle) != 0 ? 1024 : 128;
  c.require(c.definition(first).attribute(Attribute::alignment) >= needed, "the tile must be aligned to {} bytes",
            needed);
  c.integer(first + 1);
  const i64 rank = c.definition(0).attribute(Attribute::rank);
  c.require(c.count() - coordinates == rank, "the map takes {} coordinates, not {}", rank, c.count() - coordinates);
  for (int i = coordinates; i < c.count(); ++i) c.exactly(i, DType::i32);
  c.yields_nothing();
}

}  // namespace

void constant(Checker c) {
  c.require(c.instruction.immediates.size() == 1, "it takes one number");
  elements(c, c.result().dtype);
}

void scalar(Checker c) { c.yields(c.result().dtype); }

void dimension(Checker c) {
  c.holder(0, {Op::buffer});
  const i64 rank = c.definition(0).attribute(Attribute::rank);
  const auto which = c.instruction.attribute<Dimension>(Attribute::dimension);
  const bool has_axis = which == Dimension::extent || which == Dimension::stride;
  c.require(!has_axis || rank < 0 || c.attribute(Attribute::axis) < rank, "a tensor of rank {} has no axis {}", rank,
            c.attribute(Attribute::axis));
  c.yields(c.result().dtype == DType::i32 ? DType::i32 : DType::i64);
}

void select(Checker c) {
  const Type type = c.exactly(2, c.value(1));
  c.exactly(0, type.with(DType::boolean));
  c.yields(type);
}

void cast(Checker c) { c.yields(c.value(0).with(c.result().dtype)); }

void bitcast(Checker c) {
  const Type from = c.value(0), to = c.result();
  c.require(from.dtype != DType::boolean && to.dtype != DType::boolean, "booleans have no bits; use cast");
  c.require(from.bytes() == to.bytes(), "{} and {} differ in size", from, to);
}

void splat(Checker c) { c.exactly(0, c.result().dtype); }

void concat(Checker c) {
  int lanes = 0;
  for (int i = 0; i < c.count(); ++i) lanes += c.exactly(i, c.value(i).with(c.result().dtype)).lanes;
  c.yields({c.result().dtype, lanes});
}

void swizzle(Checker c) {
  const Type from = c.value(0);
  for (const i64 lane : c.instruction.immediates)
    c.require(lane >= 0 && lane < from.lanes, "{} has no lane {}", from, lane);
  c.yields({from.dtype, static_cast<int>(c.instruction.immediates.size())});
}

void slot(Checker c) { c.result(Kind::slot); }

void get(Checker c) { c.yields(c.holder(0, {Op::slot})); }

void set(Checker c) {
  c.exactly(1, c.holder(0, {Op::slot}));
  c.yields_nothing();
}

void table(Checker c) {
  const i64 size = std::ssize(c.instruction.immediates);
  c.require(size >= 1 && size <= max_table_size, "it holds 1 to {} numbers, not {}", max_table_size, size);
  elements(c, c.result(Kind::array).dtype);
}

void load(Checker c) {
  c.yields(c.result().with(readable_array(c, 0).dtype));
  c.integer(1);
  c.mask(2, c.result().lanes);
  if (c.count() > 3) c.exactly(3, c.result());
}

void store(Checker c) {
  const Type type = c.exactly(2, c.value(2).with(writable_array(c, 0).dtype));
  c.integer(1);
  c.mask(3, type.lanes);
  c.yields_nothing();
}

void prefetch(Checker c) {
  readable_array(c, 0);
  c.integer(1);
  c.yields_nothing();
}

void atomic(Checker c) {
  const auto kind = c.instruction.op == Op::atomic ? c.instruction.attribute<AtomicKind>(Attribute::atomic_kind)
                                                   : AtomicKind::exchange;
  const Type type =
      kind == AtomicKind::load ? c.holder(0, {Op::buffer, Op::shared}) : c.writable(0, {Op::buffer, Op::shared});
  c.require(type.bytes() >= 4, "it takes 32-bit and 64-bit types, not {}", type);
  c.integer(1);
  c.require((kind == AtomicKind::load) == (c.count() == 2), "a load takes no value, and every other kind takes one");
  for (int i = 2; i < c.count(); ++i) c.exactly(i, type);
  if (kind >= AtomicKind::bit_and) c.value(2, integers);
  c.yields(type);
}

void for_range(Checker c) {
  c.integer(0);
  same<integers>(c);
}

void role(Checker c) {
  const i64 end = c.attribute(Attribute::first) + c.attribute(Attribute::count);
  c.require(end <= c.function.group_size(), "it reaches thread {} in a group of {}", end - 1, c.function.group_size());
  c.yields_nothing();
}

void check(Checker c) {
  c.integer(1);
  c.integer(2);
  conditional(c);
}

void print(Checker c) {
  const std::string& text = c.instruction.text;
  int places = 0;
  for (auto at = text.find("{}"); at != std::string::npos; at = text.find("{}", at + 2)) ++places;
  c.require(places == c.count(), "the text has {} places for {} values", places, c.count());
  for (int i = 0; i < c.count(); ++i) c.value(i);
  c.yields_nothing();
}

void shuffle(Checker c) {
  c.exactly(1, DType::i32);
  c.yields(c.value(0));
}

void ballot(Checker c) {
  c.exactly(0, DType::boolean);
  c.yields(DType::u64);
}

void matrix_load(Checker c) {
  c.yields(c.result().with(c.holder(0, {Op::buffer, Op::shared}).dtype));
  c.exactly(2, c.integer(1));
}

void matrix_store(Checker c) {
  c.exactly(3, c.value(3).with(c.writable(0, {Op::buffer, Op::shared}).dtype));
  c.exactly(2, c.integer(1));
  c.yields_nothing();
}

void matrix_index(Checker c) { c.yields(c.value(0).with(DType::i32)); }

void matrix_mma(Checker c) {
  const Type a = c.value(0), b = c.exactly(1, c.value(1).with(a.dtype)), sum = c.value(2);
  c.require(a.dtype != DType::boolean && (is_float(a.dtype) || size_of(a.dtype) == 1), "it cannot multiply {}",
            a.dtype);
  c.require(sum.dtype == accumulator_of(a.dtype), "{} accumulates in {}, not {}", a.dtype, accumulator_of(a.dtype),
            sum.dtype);
  const i64 threads = fragment_size(c, MatrixUse::accumulator) / sum.lanes;
  c.require(threads * a.lanes == fragment_size(c, MatrixUse::a) && threads * b.lanes == fragment_size(c, MatrixUse::b),
            "fragments of {}, {} and {} lanes do not fit its shape", a.lanes, b.lanes, sum.lanes);
  c.yields(sum);
}

void async_copy(Checker c) {
  const Type element = c.holder(0, {Op::shared});
  c.require(c.holder(2, {Op::buffer}) == element, "both arrays must hold {}", element);
  c.integer(1);
  c.integer(3);
  c.mask(4, 1);
  c.yields_nothing();
}

void barriers(Checker c) { c.yields(Type(DType::u64).as(Kind::object)); }

void barrier_use(Checker c) {
  c.holder(0, {Op::barriers});
  for (int i = 1; i < c.count(); ++i) c.exactly(i, DType::i32);
  c.yields_nothing();
}

void tile_map(Checker c) {
  const i64 rank = c.attribute(Attribute::rank), swizzle = c.attribute(Attribute::swizzle);
  const i64 row_bytes = c.attribute(Attribute::columns) * c.result(Kind::object).bytes();
  c.require(rank >= 2 && rank <= 5, "its rank must be from 2 to 5, not {}", rank);
  c.require(row_bytes % 16 == 0, "a row of its box must be a multiple of 16 bytes, not {}", row_bytes);
  c.require(swizzle == 0 || (swizzle == row_bytes && (swizzle == 32 || swizzle == 64 || swizzle == 128)),
            "its swizzle must be 0, or else 32, 64 or 128 and equal to the {} bytes of a row", row_bytes);
}

void tile_load(Checker c) {
  c.holder(3, {Op::barriers});
  c.exactly(4, DType::i32);
  c.require(c.attribute(Attribute::multicast) >> c.function.cluster_size == 0,
            "it multicasts past a cluster of {} groups", c.function.cluster_size);
  tile_transfer(c, c.holder(0, {Op::tile_map}), 1, 5);
}

void tile_store(Checker c) { tile_transfer(c, c.writable(0, {Op::tile_map}), 1, 3); }

void role_mma(Checker c) {
  const Type sum = c.holder(0, {Op::slot}), input = c.holder(1, {Op::shared});
  c.require(c.holder(3, {Op::shared}) == input, "both tiles must hold {}", input);
  const bool is_16_bit = input.dtype == DType::f16 || input.dtype == DType::bf16;
  c.require(is_16_bit || (input.bytes() == 1 && input.dtype != DType::boolean), "it cannot multiply {}", input);
  c.require(is_16_bit || c.attribute(Attribute::a_transposed) + c.attribute(Attribute::b_transposed) == 0,
            "only 16-bit tiles can be transposed");
  const i64 n = c.attribute(Attribute::n), step = is_integer(input.dtype) ? 16 : 8;
  c.require(n % step == 0, "n must be a multiple of {}, not {}", step, n);
  const Type expected(accumulator_of(input.dtype), static_cast<int>(n / 2));
  c.require(sum == expected, "the accumulator must be {}, not {}", expected, sum);
  for (const int tile : {1, 3}) {
    c.require(c.definition(tile).attribute(Attribute::alignment) >= 1024, "tiles must be aligned to 1024 bytes");
    c.exactly(tile + 1, DType::i32);
  }
  c.exactly(5, DType::boolean);
  c.yields_nothing();
}

void role_mma_group(Checker c) {
  for (int i = 0; i < c.count(); ++i) c.holder(i, {Op::slot});
  c.yields_nothing();
}

}  // namespace kiln::ir::rules
