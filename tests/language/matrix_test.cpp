// Matrix fragments against host arithmetic, on every device and on each kind of target that lower_matrices serves. The
// inputs are small integers, so every sum is exact in any order.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <numeric>
#include <random>

#include "kiln/ir/evaluate.hpp"
#include "kiln/kiln.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/recording.hpp"

namespace kiln::test {
namespace {

using enum MatrixUse;
using Values = Fragment::Values;

/// Row-major, on the host.
struct Matrix {
  static Matrix random(int rows, int columns, unsigned seed, int lowest = -4) {
    std::mt19937 random(seed);
    return of(rows, columns, [&](int, int) { return lowest + static_cast<int>(random() % 9); });
  }
  static Matrix of(int rows, int columns, const std::function<double(int, int)>& element) {
    return {rows, columns, generate(rows * columns, [&](int i) { return element(i / columns, i % columns); })};
  }

  double operator()(int row, int column) const { return elements[row * columns + column]; }
  Matrix transposed() const {
    return of(columns, rows, [&](int row, int column) { return (*this)(column, row); });
  }
  Matrix operator*(const Matrix& other) const {
    return of(rows, other.columns, [&](int row, int column) {
      double sum = 0;
      for (int k = 0; k < columns; ++k) sum += (*this)(row, k) * other(k, column);
      return sum;
    });
  }

  Tensor upload(const Client& client, DType dtype) const {
    std::vector<u8> bytes;
    for (const double element : elements) {
      for (int i = 0; i < size_of(dtype); ++i) bytes.push_back(ir::convert(element, dtype).bits >> (8 * i));
    }
    return client.upload_bytes(bytes.data(), dtype, {rows, columns});
  }

  int rows, columns;
  std::vector<double> elements;
};

std::vector<double> read_numbers(const Tensor& tensor) {
  std::vector<u8> bytes(tensor.size() * size_of(tensor.dtype()));
  tensor.read_bytes(bytes.data());
  return generate(static_cast<int>(tensor.size()), [&](int i) {
    u64 bits = 0;
    std::memcpy(&bits, &bytes[i * size_of(tensor.dtype())], size_of(tensor.dtype()));
    return Scalar(tensor.dtype(), bits).real();
  });
}

DType accumulator_of(DType input) { return is_integer(input) ? DType::i32 : input == DType::f64 ? input : DType::f32; }
Grid subgroups(const Client& client, Extent groups, int count = 1) {
  return {groups, count * client.target().subgroup_size};
}

/// Each group computes 16 x 16 elements, of any sizes and strides.
void multiply(In<Dyn> x, In<Dyn> y, Out<Dyn> product) {
  Val row = group_id(0) * 16, column = group_id(1) * 16;
  Fragment sum = Fragment::filled(constant(0, product.dtype()), 16, 16);
  for (Val k : range(0, x.extent(1), 32)) {
    sum.add_product(Fragment::load_checked(a, x, {row, k}, 16, 32), Fragment::load_checked(b, y, {k, column}, 32, 16));
  }
  sum.store_checked(product, {row, column});
}

/// Two subgroups take 16 rows each. The operands are given, and kept in shared memory, transposed.
void multiply_by_columns(In<Dyn> x_transposed, In<Dyn> y_transposed, Out<Dyn> product_transposed) {
  Shared x(x_transposed.dtype(), {32, 32}), y(y_transposed.dtype(), {16, 32});
  for (Val i : range(local_id(), x.size(), group_size())) x[i] = x_transposed[i];
  for (Val i : range(local_id(), y.size(), group_size())) y[i] = y_transposed[i];
  sync_group();
  Val row = subgroup_id() * 16;
  Fragment sum = Fragment::load(accumulator, product_transposed.transpose(), {row, 0}, 16, 16);
  sum.add_product(Fragment::load(a, x.transpose(), {row, 0}, 16, 32), Fragment::load(b, y.transpose(), {0, 0}, 32, 16));
  sum.store(product_transposed.transpose(), {row, 0});
}

void check_ragged_product(const Client& client, DType dtype) {
  CAPTURE(to_string(dtype));
  const Matrix x = Matrix::random(21, 48, 1), y = Matrix::random(48, 48, 2);
  const Tensor product = client.empty(accumulator_of(dtype), {21, 48});
  client.launch<multiply>(subgroups(client, {2, 3}), x.upload(client, dtype), y.upload(client, dtype), product);
  CHECK(read_numbers(product) == (x * y).elements);
}

void check_product_by_columns(const Client& client, DType dtype) {
  CAPTURE(to_string(dtype));
  const int lowest = dtype == DType::u8 ? 200 : -4;
  const Matrix left = Matrix::random(32, 32, 3, lowest), right = Matrix::random(32, 16, 4, lowest);
  const Matrix before = Matrix::random(16, 32, 5), added = (left * right).transposed();
  const Tensor sums = before.upload(client, accumulator_of(dtype));
  client.launch<multiply_by_columns>(subgroups(client, 1, 2), left.transposed().upload(client, dtype),
                                     right.transposed().upload(client, dtype), sums);
  CHECK(read_numbers(sums) == Matrix::of(16, 32, [&](int i, int j) { return before(i, j) + added(i, j); }).elements);
}

/// Squares x by way of an accumulator, and takes the square apart in every way.
void dissect(In<f32> x, Out<f32> centred, Out<f32> row_facts, Out<i32> visits, Out<f16> halves, DType operand) {
  const Fragment whole = Fragment::load(accumulator, x, {0, 0}, 32, 32);
  Fragment sums = Fragment::filled(constant(0, accumulator_of(operand)), 32, 32);
  sums.add_product(whole.as(a, operand), whole.as(b, operand));
  const Fragment square = sums.as(accumulator, DType::f32);

  ((square - square.row_max()) * 2)
      .map([](Values v, Values row, Values column) { return select(row > column, v, 7); })
      .store(centred, {0, 0});
  square.row_sum().store(row_facts, {0, 0});
  min(square.row_min(), Fragment::load(accumulator, x, {0, 3}, 32, 1)).store(row_facts, {0, 1});
  square.for_each([&](Values v, Values row, Values column) { atomic_add(visits(row, column), cast<i32>(v)); });
  square.as(accumulator, DType::f16).store(halves, {0, 0});
}

void check_dissection(const Client& client, DType operand) {
  CAPTURE(to_string(operand));
  const Matrix x = Matrix::random(32, 32, 6), square = x * x;
  const auto row_of = [&](int row) { return std::span(square.elements).subspan(row * 32, 32); };
  const Tensor centred = client.empty(DType::f32, {32, 32}), row_facts = client.empty(DType::f32, {32, 2});
  const Tensor visits = client.zeros(DType::i32, {32, 32}), halves = client.empty(DType::f16, {32, 32});
  client.launch<dissect>(subgroups(client, 1), x.upload(client, DType::f32), centred, row_facts, visits, halves,
                         operand);

  const auto centre = [&](int i, int j) { return i > j ? 2 * (square(i, j) - std::ranges::max(row_of(i))) : 7; };
  const auto fact = [&](int i, int j) {
    return j == 0 ? std::reduce(row_of(i).begin(), row_of(i).end()) : std::min(std::ranges::min(row_of(i)), x(i, 3));
  };
  CHECK(read_numbers(centred) == Matrix::of(32, 32, centre).elements);
  CHECK(read_numbers(row_facts) == Matrix::of(32, 2, fact).elements);
  CHECK(read_numbers(visits) == square.elements);
  CHECK(read_numbers(halves) == square.elements);
}

Client lowering_interpreter(int subgroup_size, bool has_unit) {
  device_or_skip("interpreter");
  return Client("interpreter", {.adjust_target = [=](Target& target) {
                  target.features.set(Feature::sanitizer, false);
                  target.subgroup_size = subgroup_size;
                  if (!has_unit) target.matrix_shapes.clear();
                }});
}

void copy_fragment(In<f32> from, Out<f32> to, Val<i64> from_row, Val<i64> to_column) {
  Fragment::load(accumulator, from, {1, from_row, 0}, 16, 16).store(to, {0, to_column});
}

void fibonacci(Out<i32> out, Val<i64> steps) {
  Fragment older = Fragment::filled(0, 16, 1), newer = Fragment::filled(1, 16, 1);
  for ([[maybe_unused]] Val step : range(steps)) {
    older = older + newer;
    std::swap(older, newer);
  }
  older.store(out, {0, 0});
}

}  // namespace

TEST_CASE("fragments multiply, by rows and by columns, with ragged edges", "[matrix]") {
  const Client client = each_device();
  for (const DType dtype : {DType::f16, DType::bf16, DType::i8, DType::u8, DType::f32, DType::f64}) {
    if (dtype != DType::f64 || client.target().has(Feature::f64)) check_product_by_columns(client, dtype);
  }
  check_ragged_product(client, DType::f16);
}

TEST_CASE("an accumulator's elements and rows can be used, and it can become an operand", "[matrix]") {
  check_dissection(each_device(), DType::f16);
}

TEST_CASE("lowered fragments are right for any subgroup size, with a matrix unit or without", "[matrix]") {
  const auto [size, has_unit] =
      GENERATE(table<int, bool>({{4, false}, {8, false}, {16, false}, {32, false}, {64, false}, {32, true}}));
  CAPTURE(size, has_unit);
  const Client client = lowering_interpreter(size, has_unit);
  for (const DType dtype : {DType::f16, DType::i8, DType::f64}) {
    check_ragged_product(client, dtype);
    check_product_by_columns(client, dtype);
    check_dissection(client, dtype);
  }
}

TEST_CASE("fragments take any strides, and one that reaches outside is reported", "[matrix]") {
  const Client client = each_device();
  const Matrix x = Matrix::random(40, 32, 7);
  const Tensor from = x.upload(client, DType::f32).reshape({2, 20, 32}).slice(2, 0, 32, 2);
  const Tensor to = client.zeros(DType::f32, {16, 17});
  client.launch<copy_fragment>(subgroups(client, 1), from, to, 4, 1);
  const Matrix copied = Matrix::of(16, 17, [&](int i, int j) { return j == 0 ? 0 : x(24 + i, 2 * (j - 1)); });
  CHECK(read_numbers(to) == copied.elements);

  client.launch<copy_fragment>(subgroups(client, 1), from, to, 4, 2);
  require_error(ErrorKind::out_of_bounds, {"matrix_test.cpp", "17"}, [&] { client.synchronize(); });
  CHECK(read_numbers(to) == copied.elements);
  client.launch<copy_fragment>(subgroups(client, 1), from, to, -1, 1);
  require_error(ErrorKind::out_of_bounds, {"-1"}, [&] { client.synchronize(); });
  CHECK(read_numbers(to) == std::vector<double>(16 * 17));
}

TEST_CASE("fragments are variables, which a loop on the device can swap", "[matrix]") {
  const Client client = each_device();
  const Tensor out = client.empty(DType::i32, {16, 1});
  client.launch<fibonacci>(subgroups(client, 1), out, 10);
  CHECK(out.read<i32>() == std::vector(16, 55));
}

TEST_CASE("an unchecked product from shared memory is left to the matrix unit", "[matrix]") {
  Target target = plain_gpu();
  target.matrix_shapes = {{16, 16, 16, DType::f16, DType::f32}};
  const bool is_opaque = GENERATE(false, true);
  target.features.set(Feature::opaque_matrices, is_opaque);
  const Kernel kernel{"tile", [](Arguments& arguments) {
                        const Shared<f16> tile({64, 72});
                        Fragment sum = Fragment::filled(0.0f, 32, 16);
                        unchecked([&] {
                          for (Val k : range(0, 64, 16)) {
                            sum.add_product(Fragment::load(a, tile, {subgroup_id() * 32, k}, 32, 16),
                                            Fragment::load(b, tile, {k, 16}, 16, 16));
                          }
                          sum.store(arguments.tensor(), {subgroup_id() * 32, 0});
                        });
                      }};
  const std::vector<ArgumentSpec> specs{dense(DType::f32, 2, 16)};
  const ir::Function lowered = lower_verified(record(kernel, specs, {{64, 1, 1}}, target), target);
  CHECK(count(lowered, ir::Op::matrix_mma) == 2);
  CHECK(count(lowered, ir::Op::matrix_load) == 3);
  CHECK(count(lowered, ir::Op::matrix_store) == (is_opaque ? 2 : 0));
  CHECK(count(lowered, ir::Op::store) == (is_opaque ? 0 : 8));
  CHECK(count(lowered, ir::Op::branch) + count(lowered, ir::Op::load) == 0);
  CHECK(count(lowered, ir::Op::slot) == 2);
}

}  // namespace kiln::test
