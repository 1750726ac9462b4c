#include <algorithm>
#include <cmath>

#include "kiln/kiln.hpp"
#include "reference.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace kiln::test {
namespace {

std::vector<double> counting(int count) {
  return generate(count, [](int i) { return static_cast<double>(i); });
}

Tensor ones(const Client& client, const Shape& shape) {
  return client.upload(std::vector<float>(Layout::row_major(shape).size(), 1), shape);
}

TEST_CASE("random products agree with an f64 reference", "[matmul]") {
  const Client client = each_device();
  constexpr std::array types{DType::f32, DType::f16, DType::bf16, DType::f64,
                             DType::i8,  DType::u8,  DType::e4m3, DType::i32};
  std::mt19937 random(7);
  const auto size = [&] { return static_cast<i64>(random() % 3 == 0 ? random() % 5 : random() % 90); };
  const auto order = [&] { return static_cast<Order>(random() % 6); };
  for (int round = 0; round < 24; ++round) {
    const DType dtype = types[round % types.size()];
    const i64 m = size(), n = size(), k = size(), batch = 1 + static_cast<i64>(random() % 3);
    const Stack a = whole_numbers(random, {random() % 3 == 0 ? 1 : batch, m, k}, is_unsigned(dtype));
    const Stack b = whole_numbers(random, {random() % 3 == 0 ? 1 : batch, k, n}, is_unsigned(dtype));
    const Order a_order = order(), b_order = order();
    CAPTURE(round, to_string(dtype), to_string(a.shape), to_string(b.shape), a_order, b_order);

    const Tensor product = matmul(place(client, a, dtype, a_order), place(client, b, dtype, b_order));
    const Stack expected = reference_product(a, b);
    REQUIRE(product.dtype() == (is_fp8(dtype) ? DType::bf16 : is_integer(dtype) ? DType::i32 : dtype));
    REQUIRE(product.shape() == expected.shape);
    REQUIRE(std::ranges::equal(read_doubles(product), rounded_to(product.dtype(), expected.values)));
  }
}

TEST_CASE("products that other libraries have got wrong", "[matmul][cases]") {
  const Client client = each_device();
  const Tensor empty_inner = matmul(client.empty(DType::f32, {3, 2, 0}), client.empty(DType::f32, {3, 0, 3}));
  CHECK(empty_inner.shape() == Shape{3, 2, 3});
  CHECK(empty_inner.read<float>() == std::vector<float>(18, 0));

  const Tensor broadcast = matmul(ones(client, {1, 32, 32}).broadcast_to({32, 32, 32}), ones(client, {32, 32, 32}));
  CHECK(std::ranges::count(broadcast.read<float>(), 32) == 32 * 32 * 32);

  const Tensor a = place(client, {{1, 3, 2}, counting(6)}, DType::f16).permute({0, 2, 1});
  const Tensor b = place(client, {{1, 4, 3}, counting(12)}, DType::f16).permute({0, 2, 1});
  CHECK(read_doubles(matmul(a, b)) == std::vector<double>{10, 28, 46, 64, 13, 40, 67, 94});

  const auto diagonal = [](double value) {
    return Stack{{1, 16, 16}, generate(256, [&](int i) { return i % 17 == 0 ? value : 0.0; })};
  };
  CHECK(read_doubles(matmul(place(client, diagonal(1 + 0x1p-12), DType::f32),
                            place(client, diagonal(1), DType::f32))) == diagonal(1.000244140625).values);
}

TEST_CASE("vectors and several batch axes multiply as in NumPy", "[matmul]") {
  const Client client = each_device();
  const Tensor matrix = client.upload(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});
  const Tensor vector = client.upload(std::vector<float>{1, 10, 100});
  CHECK(matmul(matrix, vector).read<float>() == std::vector<float>{321, 654});
  CHECK(matmul(vector, matrix.permute({1, 0})).shape() == Shape{2});
  CHECK(matmul(vector, vector).read<float>() == std::vector<float>{10101});

  // Batch axes that no single stride can walk: a few launches, and then so many that the batch is made regular.
  std::mt19937 random(3);
  for (const int outer : {2, 12}) {
    const Stack a = whole_numbers(random, {outer, 3, 5}), b = whole_numbers(random, {4, 5, 2});
    const Tensor product = matmul(place(client, a, DType::f32).reshape({outer, 1, 3, 5}), place(client, b, DType::f32));
    REQUIRE(product.shape() == Shape{outer, 4, 3, 2});
    for (int i = 0; i < outer; ++i) {
      const Stack one{{1, 3, 5}, {a.values.begin() + i * 15, a.values.begin() + (i + 1) * 15}};
      CHECK(read_doubles(product.slice(0, i, i + 1)) == reference_product(one, b).values);
    }
  }
}

TEST_CASE("alpha, beta, scales and an epilogue are applied in that order", "[matmul]") {
  const Client client = each_device();
  std::mt19937 random(5);
  for (const auto& [m, n, k, order] : {std::tuple{5, 7, 3, Order::column_major}, {136, 200, 264, Order::row_major}}) {
    const Stack a = whole_numbers(random, {1, m, k}), b = whole_numbers(random, {1, k, n}),
                before = whole_numbers(random, {1, m, n});
    const Stack by_row = whole_numbers(random, {1, m, 1}), by_column = whole_numbers(random, {1, 1, n});
    const Tensor out = place(client, before, DType::f32, order), bias = place(client, by_column, DType::f16);
    const auto biased_and_clipped = [](Val<f32> sum, Val<f16> offset, Val<f32> least) {
      return max(sum + cast<f32>(offset), least);
    };
    matmul_into(place(client, a, DType::bf16), place(client, b, DType::bf16), out,
                {.alpha = 0.5,
                 .beta = -2,
                 .a_scale = place(client, by_row, DType::f32),
                 .b_scale = client.upload(std::vector{4.0F}, {}),
                 .epilogue = epilogue(biased_and_clipped, bias, -20.0F)});

    const Stack sums = reference_product(a, b);
    CHECK(std::ranges::equal(read_doubles(out), generate(m * n, [&, n = n](int i) {
                               return std::max(0.5 * by_row.values[i / n] * 4 * sums.values[i] - 2 * before.values[i] +
                                                   by_column.values[i % n],
                                               -20.0);
                             })));
  }
}

TEST_CASE("a beta of 0 ignores what the output held", "[matmul]") {
  const Client client = each_device();
  const Tensor out = client.upload(std::vector<float>(4, NAN), {2, 2});
  matmul_into(ones(client, {2, 3}), ones(client, {3, 2}), out, {.alpha = 2});
  CHECK(out.read<float>() == std::vector<float>(4, 6));
}

TEST_CASE("an output may overlap its factors", "[matmul]") {
  const Client client = each_device();
  std::mt19937 random(9);
  const Stack square = whole_numbers(random, {1, 70, 70});
  const Tensor x = place(client, square, DType::f32);
  matmul_into(x, x, x, {.beta = 1});
  const Stack sums = reference_product(square, square);
  CHECK(
      std::ranges::equal(read_doubles(x), generate(70 * 70, [&](int i) { return sums.values[i] + square.values[i]; })));
}

TEST_CASE("a product that cannot be made names both sides", "[matmul]") {
  const Client client = each_device();
  const auto refused = [](std::initializer_list<std::string_view> words, const std::function<void()>& call) {
    require_error(ErrorKind::invalid_argument, words, call);
  };
  const Tensor a = ones(client, {2, 3}), b = ones(client, {3, 4});
  refused({"[2, 3]", "[2, 3]", "3 and 2"}, [&] { matmul(a, a); });
  refused({"f32", "f16"}, [&] { matmul(a, client.zeros(DType::f16, {3, 4})); });
  refused({"[2, 2, 3]", "[3, 3, 4]"}, [&] { matmul(ones(client, {2, 2, 3}), ones(client, {3, 3, 4})); });
  refused({"[2, 4]", "[4, 2]"}, [&] { matmul_into(a, b, ones(client, {4, 2})); });
  refused({"overlaps itself"}, [&] { matmul_into(a, b, ones(client, {4}).broadcast_to({2, 4})); });
  refused({"[3]", "[2, 4]"}, [&] { matmul(a, b, {.a_scale = ones(client, {3})}); });
  refused({"beta", "matmul_into"}, [&] { matmul(a, b, {.beta = 1}); });
  const Client other = Client::dry_run(client.target(), [](const ir::Function&) {});
  refused({client.name(), other.name()}, [&] { matmul(a, other.empty(DType::f32, {3, 4})); });
}

}  // namespace
}  // namespace kiln::test
