// A memoized call has the effect of the call itself, and is skipped only when that is safe.

#include "kiln/runtime/memoize.hpp"

#include "runtime/support.hpp"

namespace kiln::test {
namespace {

using Ints = std::vector<i32>;

void add_scaled(Val<i32> factor, In<i32> x, Out<i32> y) { y[global_id()] += factor * x[global_id()]; }

/// Adds multiples of x's second half, reversed, to y's first half, and then 1 to all of y. Tells whether it was
/// planned.
bool mix(const Tensor& x, const Tensor& y, i32 factor) {
  bool planned = false;
  memoize({x, y}, {factor}, [&] {
    planned = true;
    const i64 half = x.size() / 2;
    y.client().launch<add_scaled>(Grid(half, 1), factor, x.slice(0, half, 2 * half).flip(0), y.slice(0, 0, half));
    launch_add(y.client(), 1, y);
  });
  return planned;
}

}  // namespace

TEST_CASE("a memoized call is repeated on other tensors of the same layouts", "[runtime]") {
  const Client client = fresh_client(each_device()), other = client.new_stream();
  const Tensor x = client.upload(counting(132)), y = client.zeros(DType::i32, {4});
  CHECK(mix(x.slice(0, 0, 4), y, 10));
  CHECK(y.read<i32>() == Ints{31, 21, 1, 1});

  const Tensor z = other.zeros(DType::i32, {4});
  CHECK_FALSE(mix(x.slice(0, 64, 68).on(other), z, 10));
  CHECK(z.read<i32>() == Ints{671, 661, 1, 1});
  CHECK(y.read<i32>() == Ints{31, 21, 1, 1});

  CHECK(mix(x.slice(0, 0, 4), y, 11));
  CHECK(mix(x.slice(0, 1, 5), y, 10));
  CHECK(mix(x.slice(0, 0, 8, 2), y, 10));
  CHECK(mix(x.slice(0, 0, 4), z, 10));
  CHECK(mix(z, z, 10));
  const Tensor both = client.upload(counting(4));
  CHECK_FALSE(mix(both, both, 10));
  CHECK(both.read<i32>() == Ints{31, 22, 3, 4});
}

TEST_CASE("a call that does more than launch on its tensors is never skipped", "[runtime]") {
  const Client client = fresh_client(each_device());
  const Tensor all = client.upload(Ints{1, 1}), y = all.slice(0, 0, 1);
  const std::vector<std::function<void()>> calls{
      [&] { launch_add(client, 1, all); },
      [&] { launch_add(client.new_stream(), 1, y); },
      [&] { client.launch<add_scaled>(Grid(1, 1), 1, client.upload(Ints{1}), y); },
      [&] { launch_add(client, y.read<i32>()[0], y); },
      [&] { y.write(Ints{1}); },
      [&] { transfer(all.slice(0, 1, 2), y); },
  };
  int runs = 0;
  for (int i = 0; i < 2 * std::ssize(calls); ++i) memoize({y}, {i / 2}, [&] { ++runs, calls[i / 2](); });
  CHECK(runs == 2 * std::ssize(calls));
}

}  // namespace kiln::test
