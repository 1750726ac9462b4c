// Views, and moving their elements to and from the host and between devices.

#include "kiln/runtime/event.hpp"
#include "runtime/support.hpp"

namespace kiln::test {

using Ints = std::vector<i32>;

TEST_CASE("any view reads in logical order", "[runtime]") {
  const Client client = each_device();
  const Tensor x = client.upload(counting(12), {3, 4});
  CHECK(x.permute({1, 0}).read<i32>() == Ints{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11});
  CHECK(x.slice(1, 1, 4, 2).flip(0).read<i32>() == Ints{9, 11, 5, 7, 1, 3});
  CHECK(x.slice(0, 2, 3).slice(1, 0, 2).broadcast_to({2, 2}).read<i32>() == Ints{8, 9, 8, 9});
  CHECK(x.as_strided({2, 3}, {1, 1}, 4).read<i32>() == Ints{4, 5, 6, 5, 6, 7});
  CHECK(x.as_strided({}, {}, 7).read<i32>() == Ints{7});
  CHECK(x.reshape({2, -1}).slice(1, 5, 6).read<i32>() == Ints{5, 11});
  CHECK(x.slice(1, 2, 2).read<i32>().empty());
  CHECK(client.zeros(DType::i32, {2, 0}).read<i32>().empty());
  CHECK(client.upload(std::vector{true, false, false}).flip(0).read<bool>() == std::vector{false, false, true});
  CHECK(client.upload(std::vector<u8>{0, 2}).bitcast(DType::boolean).read<bool>() == std::vector{false, true});
}

TEST_CASE("large and sparse views cross in several parts", "[runtime]") {
  const Client client = each_device();
  const i64 rows = 5, columns = 700'001;
  const Ints values = counting(rows * columns);
  const Tensor x = client.upload(values, {rows, columns});
  CHECK((x.read<i32>() == values));
  CHECK(x.slice(1, 3, 4).read<i32>() == Ints{3, 700'004, 1'400'005, 2'100'006, 2'800'007});
}

TEST_CASE("a write goes through any view that does not overlap itself", "[runtime]") {
  const Client client = each_device();
  const Tensor x = client.zeros(DType::i32, {2, 3});
  x.slice(0, 1, 2).write(Ints{7, 8, 9});
  x.slice(1, 0, 1).flip(0).write(Ints{1, 2});
  CHECK(x.read<i32>() == Ints{2, 0, 0, 1, 8, 9});
  transfer(x.flip(1), x);
  CHECK(x.read<i32>() == Ints{0, 0, 2, 9, 8, 1});
  require_error(ErrorKind::invalid_argument, {"overlaps itself"}, [&] { x.as_strided({2}, {0}, 0).write(Ints{1, 2}); });
}

TEST_CASE("tensors copy between devices, and through pinned memory", "[runtime]") {
  const Client client = each_device(), other = lazy_client();
  const Tensor x = client.upload(counting(6), {2, 3});
  CHECK(x.permute({1, 0}).copy_to(other).copy_to(client).read<i32>() == Ints{0, 3, 1, 4, 2, 5});

  const Tensor pinned = client.empty_pinned(DType::i32, {2, 3});
  transfer(x, pinned);
  launch_add(client, 10, pinned);
  CHECK(static_cast<const i32*>(pinned.host_data())[5] == 15);

  const Download before(x.flip(1));
  launch_add(client, 1, x);
  CHECK(before.get<i32>() == Ints{2, 1, 0, 5, 4, 3});
  require_error(ErrorKind::invalid_argument, {"i32 [2, 3]", "i32 [6]"}, [&] { transfer(x, x.reshape({6})); });
  require_error(ErrorKind::invalid_argument, {client.name(), "lazy:0"}, [&] { x.on(other); });
}

TEST_CASE("a bitcast rescales the last axis", "[runtime]") {
  const Tensor x = lazy_client().upload(std::vector<u16>{1, 0, 2, 0, 3, 1, 4, 0}, {2, 4});
  CHECK(x.bitcast(DType::i32).read<i32>() == Ints{1, 2, 65539, 4});
  CHECK(x.slice(1, 2, 3).bitcast(DType::u8).read<u8>() == std::vector<u8>{2, 0, 4, 0});
  require_error(ErrorKind::invalid_argument, {"u16", "i32", "aligned"}, [&] { x.slice(1, 1, 3).bitcast(DType::i32); });
  require_error(ErrorKind::invalid_argument, {"dense"}, [&] { x.permute({1, 0}).bitcast(DType::u8); });
}

TEST_CASE("views and transfers refuse what does not fit", "[runtime]") {
  const Client client = lazy_client();
  const Tensor x = client.upload(counting(6), {2, 3});
  require_error(ErrorKind::invalid_argument, {"0 to 6", "has 6"}, [&] { x.as_strided({7}, {1}, 0); });
  require_error(ErrorKind::invalid_argument, {"-1 to 0"}, [&] { x.as_strided({2}, {-1}, 0); });
  require_error(ErrorKind::invalid_argument, {"has 0"}, [&] { client.empty(DType::u8, {0}).as_strided({1}, {1}, 0); });
  require_error(ErrorKind::invalid_argument, {"into_contiguous"}, [&] { x.permute({1, 0}).reshape({6}); });
  require_error(ErrorKind::invalid_argument, {"i32", "f32"}, [&] { x.read<f32>(); });
  require_error(ErrorKind::invalid_argument, {"[2, 2]", "6 values"}, [&] { client.upload(counting(6), {2, 2}); });
  require_error(ErrorKind::invalid_argument, {"empty_pinned"}, [&] { x.host_data(); });
}

TEST_CASE("a spec says what holds of a view", "[runtime]") {
  using enum ir::Contiguity;
  const Client client = Client::dry_run({}, {});
  const Tensor x = client.empty(DType::f32, {8, 24});
  CHECK(x.spec() == TensorSpec{DType::f32, 2, contiguous, 16, 8, true});
  CHECK(x.slice(1, 2, 6).spec() == TensorSpec{DType::f32, 2, unit_stride, 8, 4, true});
  CHECK(x.flip(1).spec() == TensorSpec{DType::f32, 2, strided, 4, 8, true});
  CHECK_FALSE(client.empty(DType::u8, {i64{1} << 31}).spec().small);
  CHECK(client.empty_pitched(DType::f16, {3, 9}, 64).strides() == Shape{32, 1});
  CHECK(Tiles::can_take(x));
  CHECK_FALSE(Tiles::can_take(x.slice(1, 2, 6)));
  CHECK(x.slice(0, 0, 2).may_overlap(x.slice(0, 1, 3)));
  CHECK_FALSE(x.slice(0, 0, 2).may_overlap(x.slice(0, 2, 4)));
}

}  // namespace kiln::test
