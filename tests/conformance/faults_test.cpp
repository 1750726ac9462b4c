// Faults that kernel compilers have shipped, each with its right answer written out, and not taken from the evaluator.

#include <cmath>

#include "clients.hpp"
#include "support/errors.hpp"
#include "support/lines.hpp"

namespace kiln::test {
namespace {

constexpr std::array<f64, 8> inputs{NAN, INFINITY, 1 + 3 * 0x1p-8, 1 + 0x1p-11 + 0x1p-40, 465, 30000, 1, -1};

void known_answers(In<f64> x, Out<i64> out, bool from_constants) {
  const auto input = [&](int i) { return from_constants ? Val<f64>(inputs[i]) : Val<f64>(x[i]); };
  const auto single = [&](int i) { return cast<f32>(input(i)); };
  const Val minus_one = cast<i32>(input(7));
  const std::vector<Val<Dyn>> results{cast<i32>(single(0)),
                                      cast<i32>(single(1)),
                                      bitcast<u16>(cast<bf16>(single(2))),
                                      bitcast<u16>(cast<f16>(input(3))),
                                      cast<f32>(cast<e4m3>(single(4))),
                                      bitcast<u32>(cast<f32>(cast<f16>(single(5)) * 200)),
                                      is_nan(max(single(6), single(0))),
                                      minus_one >> 1,
                                      minus_one % 2,
                                      minus_one + std::numeric_limits<i32>::min() < 0};
  for (int i = 0; i < std::ssize(results); ++i) out[i] = cast<i64>(results[i]);
}

/// With a = 1 + 2^-12, the product's last bit is lost unless the multiplication and the addition are fused.
void multiply_then_add(In<f32> x, Out<f32> out) {
  out[0] = x[0] * x[0] + x[1];
  out[1] = x[2] + x[0] - x[2];
}

void leave_early(Out<i32> out) {
  when(local_id() >= out.size(), [] { exit_thread(); });
  sync_group(tagged("barrier", Site::here()));
  out[local_id()] = 1;
}

void add_three(In<i32> x, Val<i64> first, Out<i32> sum) {
  Var<i32> total = 0;
  for (const Val i : range(3)) total += x[first + i];
  sum[0] = total;
}

void add_to_scalar(In<i32> x, Out<i32> y) { y[0] = x[0] + cast<i32>(x.size()); }

}  // namespace

TEST_CASE("casts, rounding and signed ops have their known answers", "[conformance][faults]") {
  const Client client = each_client();
  if (!client.target().has(Feature::f64)) SKIP("the device has no f64");
  for (const bool from_constants : {false, true}) {
    const Tensor out = client.empty(DType::i64, {10});
    client.launch<known_answers>(Grid(1, 1), client.upload(std::vector(inputs.begin(), inputs.end())), out,
                                 from_constants);
    CHECK(out.read<i64>() == std::vector<i64>{0, 2147483647, 0x3F82, 0x3C01, 448, 0x7F80'0000, 1, -1, -1, 0});
  }
}

TEST_CASE("float arithmetic is neither fused nor reordered", "[conformance][faults]") {
  const Client client = each_client();
  const Tensor out = client.empty(DType::f32, {2});
  client.launch<multiply_then_add>(Grid(1, 1), client.upload(std::vector{1 + 0x1p-12f, -1 - 0x1p-11f, 0x1p30f}), out);
  CHECK(out.read<f32>() == std::vector{0.0f, 0.0f});
}

TEST_CASE("an exit before a barrier is refused with the barrier's line", "[conformance][faults]") {
  const Client client = each_client();
  const Error error = require_error(ErrorKind::invalid_kernel, {"sync_group"},
                                    [&] { client.launch<leave_early>(Grid(1, 64), client.zeros(DType::i32, {40})); });
  CHECK(error.line() == line_of("barrier"));
}

TEST_CASE("a loop's bad access is reported, be it in the first round or in the last", "[conformance][faults]") {
  const Client client = each_client();
  const Tensor x = client.upload(std::vector{1, 2, 4, 8}), sum = client.zeros(DType::i32, {1});
  const auto sum_from = [&](i64 first) {
    client.launch<add_three>(Grid(1, 1), x, first, sum);
    return sum.read<i32>()[0];
  };
  CHECK(sum_from(1) == 14);
  require_error(ErrorKind::out_of_bounds, {"index -1"}, [&] { sum_from(-1); });
  require_error(ErrorKind::out_of_bounds, {"index 4"}, [&] { sum_from(2); });
}

TEST_CASE("a tensor of rank 0 has one element", "[conformance][faults]") {
  const Client client = each_client();
  const Tensor y = client.empty(DType::i32, {});
  client.launch<add_to_scalar>(Grid(1, 1), client.upload(std::vector{41}, {}), y);
  CHECK(y.read<i32>() == std::vector{42});
}

}  // namespace kiln::test
