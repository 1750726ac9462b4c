#include <catch2/generators/catch_generators.hpp>

#include "kiln/kiln.hpp"
#include "specimens.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace kiln::test {
namespace {

void check_random_passes(const Client& client, int count, i64 size) {
  const auto formula = [](auto a, Val<i32> factor, auto b) { return cast<i32>(a) * factor + cast<i32>(b); };
  Random random(8);
  for (int i = 0; i < count; ++i) {
    const Shape shape = random_shape(random, static_cast<int>(draw(random, 1, 4)), size);
    const Specimen a(client, random, pick(random, all_dtypes), random_layout(random, shape, true));
    const Specimen b(client, random, pick(random, all_dtypes), random_layout(random, shape, true));
    Specimen out(client, random, DType::f32,
                 i % 2 == 0 ? random_layout(random, shape, false) : Layout::row_major(shape));
    INFO(describe(a.tensor()) << " and " << describe(b.tensor()));
    elementwise_into(out.tensor(), formula, a.tensor(), 1000, b.tensor());

    std::vector<double> expected = b.values();
    const std::vector<double> first = a.values();
    for (std::size_t k = 0; k < expected.size(); ++k) expected[k] += 1000 * first[k];
    out.expect(expected);
    out.check();
  }
}

Val<f32> halve(Val<f32> x) { return x / 2; }
Val<f32> negate(Val<f32> x) { return -x; }

}  // namespace

TEST_CASE("a function of random views matches a host loop", "[elementwise]") {
  const Client client = each_device();
  check_random_passes(client, 6, client.target().has(Feature::sanitizer) ? 3'000 : 40'000);
}

TEST_CASE("a function of random views has no race and stays in bounds", "[elementwise]") {
  check_random_passes(small_sanitizer(GENERATE(Processor::gpu, Processor::cpu)), 40, 6'000);
}

TEST_CASE("a pass over short rows in place reads nothing that another thread writes", "[elementwise]") {
  Random random(9);
  Specimen x(small_sanitizer(Processor::gpu), random, DType::f32, Layout({1001, 7}, {9, 1}, 1));
  std::vector<double> halves = x.values();
  for (double& value : halves) value /= 2;
  elementwise_into(x.tensor(), halve, x.tensor());
  x.expect(halves);
  x.check();
}

TEST_CASE("inputs broadcast, and the function decides the type", "[elementwise]") {
  const Client client = each_device();
  const Tensor column = client.upload(std::vector<u8>{1, 2}, {2, 1}), row = client.upload(std::vector<f32>{1, 2, 3});
  const Tensor less = elementwise([](Val<u8> a, Val<f32> b) { return cast<f32>(a) < b; }, column, row);
  CHECK(less.shape() == Shape{2, 3});
  CHECK(less.read<bool>() == std::vector{false, true, true, false, false, true});
}

TEST_CASE("new scalars reuse the kernel, and other functions never do", "[elementwise]") {
  const Client client = each_device();
  const Tensor x = client.upload(std::vector<f32>{2, 4});
  const auto scale = [&](f32 factor) {
    return elementwise([](auto a, auto v) { return a * v; }, factor, x).read<f32>();
  };
  CHECK(scale(2) == std::vector<f32>{4, 8});
  const i64 recordings = client.counters().recordings;
  CHECK(scale(3) == std::vector<f32>{6, 12});
  CHECK(client.counters().recordings == recordings);

  for (const f32 term : {1.0F, 2.0F}) {
    CHECK(elementwise([term](Val<f32> v) { return v + term; }, x).read<f32>() == std::vector{2 + term, 4 + term});
  }
  CHECK(elementwise(halve, x).read<f32>() == std::vector<f32>{1, 2});
  CHECK(elementwise(negate, x).read<f32>() == std::vector<f32>{-2, -4});
}

TEST_CASE("a function may branch, and may write over its inputs", "[elementwise]") {
  const Tensor x = each_device().upload(std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto collatz = [](Val<i32> n) {
    return when(n % 2 == 0, [&] { return n / 2; }).otherwise([&] { return 3 * n + 1; });
  };
  elementwise_into(x, collatz, x);
  CHECK(x.read<i32>() == std::vector{4, 1, 10, 2, 16, 3, 22, 4, 28});
  elementwise_into(x, [](auto a, auto b) { return a - b; }, x, x.slice(0, 0, 1));
  CHECK(x.read<i32>() == std::vector{0, -3, 6, -2, 12, -1, 18, 0, 24});
}

TEST_CASE("terms that do not suit the function or each other are refused", "[elementwise]") {
  const Client client = each_device();
  const Tensor two = client.zeros(DType::f32, {2}), three = client.zeros(DType::f32, {3});
  const auto add = [](auto a, auto b) { return a + b; };
  require_error(ErrorKind::invalid_argument, {"[2]", "[3]"}, [&] { elementwise(add, two, three); });
  require_error(ErrorKind::invalid_argument, {"[2]", "[3]"}, [&] { elementwise_into(two, add, three, three); });
  require_error(ErrorKind::invalid_argument, {"tensor"}, [&] { elementwise(add, 1, 2); });
  require_error(ErrorKind::invalid_kernel, {"f32", "i32"}, [&] { elementwise(halve, cast(two, DType::i32)); });
  require_error(ErrorKind::invalid_kernel, {"f32x2"}, [&] { elementwise([](auto v) { return concat(v, v); }, two); });
}

}  // namespace kiln::test
