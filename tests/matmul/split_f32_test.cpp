// f32 on the matrix unit must be as accurate as a plain f32 product, element by element, whatever the data.

#include <algorithm>
#include <cmath>

#include "../../stdlib/src/matmul/normalise.hpp"
#include "../../stdlib/src/matmul/plan.hpp"
#include "reference.hpp"
#include "support/devices.hpp"

namespace kiln::test {
namespace {

constexpr i64 side = 40, depth = 200;

Stack drawn(const Shape& shape, const std::function<double(i64)>& draw) {
  Stack stack{shape, std::vector<double>(side * depth)};
  for (i64 i = 0; i < side * depth; ++i) stack.values[i] = static_cast<float>(draw(i));
  return stack;
}

std::vector<double> product_by_roles(const Client& client, const Stack& a, const Stack& b, Precision precision) {
  const Tensor out = client.empty(DType::f32, {1, side, side});
  stdlib::for_each_problem(place(client, a, DType::f32), place(client, b, DType::f32), out, {.precision = precision},
                           [](const stdlib::Problem& problem) {
                             stdlib::Plans plans;
                             propose_roles(problem, plans);
                             plans.at(0).run(problem, plans.at(0).blocking);
                           });
  return read_doubles(out);
}

/// A plain product's bound is `depth` roundings of the sum of magnitudes; this holds the split one to a tenth of that.
void check_accuracy(const Client& client, Stack a, Stack b, Precision precision = Precision::full) {
  const std::vector<double> results = product_by_roles(client, a, b, precision), exact = reference_product(a, b).values;
  for (Stack* stack : {&a, &b})
    std::ranges::transform(stack->values, stack->values.begin(), [](double x) { return std::abs(x); });
  const std::vector<double> magnitudes = reference_product(a, b).values;
  const double unit = precision == Precision::full ? depth / 10.0 * 0x1p-24 : 0x1p-11;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    CAPTURE(i, results[i], exact[i]);
    if (std::isfinite(exact[i])) {
      REQUIRE(std::abs(results[i] - exact[i]) <= unit * magnitudes[i] + depth * 0x1p-149);
    } else {
      REQUIRE((results[i] == exact[i] || (std::isnan(results[i]) && std::isnan(exact[i]))));
    }
  }
}

TEST_CASE("f32 keeps its accuracy on the matrix unit", "[matmul][roles]") {
  const Client client = each_device();
  if (!client.target().has(Feature::role_mma)) SKIP("the target has no role products");
  std::mt19937 random(11);
  const auto uniform = [&](i64 = 0) { return std::uniform_real_distribution(-1.0, 1.0)(random); };
  const auto left = [](const std::function<double(i64)>& draw) { return drawn({1, side, depth}, draw); };
  const auto right = [](const std::function<double(i64)>& draw) { return drawn({1, depth, side}, draw); };
  const auto with_one = [&](double special) { return [&, special](i64 i) { return i == 777 ? special : uniform(); }; };
  const auto scaled = [&](double scale) {
    return [&, scale](i64) { return std::copysign(1 + std::abs(uniform()), uniform()) * scale; };
  };
  const auto wide = [&](i64) { return std::ldexp(uniform(), static_cast<int>(random() % 100) - 50); };
  const auto near_one = [&](i64) { return 1 + uniform() * 0x1p-12; };

  check_accuracy(client, left(uniform), right(uniform));
  check_accuracy(client, left(uniform), right(uniform), Precision::tf32);
  check_accuracy(client, left(wide), right(wide));
  check_accuracy(client, left(near_one), right(near_one));
  check_accuracy(client, left([&](i64 i) { return near_one(i) * (i % 2 == 0 ? 1 : -1); }), right(near_one));
  check_accuracy(client, left(scaled(0x1p-135)), right(scaled(0x1p100)));
  check_accuracy(client, left(scaled(0x1p-68)), right(scaled(0x1p-68)));
  check_accuracy(client, left(with_one(std::numeric_limits<float>::max())), right(scaled(0x1p-4)));
  check_accuracy(client, left(with_one(HUGE_VAL)), right([](i64 i) { return i % 3; }));
  check_accuracy(client, left(uniform), right(with_one(NAN)));
}

}  // namespace
}  // namespace kiln::test
