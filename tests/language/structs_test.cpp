// Buffers of plain structs: each kind of field, on the host and in kernels.

#include "kiln/kiln.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace kiln::test {
namespace {

enum class Colour : u16 { red, green };

struct Span {
  i8 low;
  i64 high;

  friend bool operator==(const Span&, const Span&) = default;
};

struct Item {
  bool is_new;
  Colour colour;
  Span span;
  std::array<std::array<f32, 3>, 2> corners;
  i32 hits;

  friend bool operator==(const Item&, const Item&) = default;
};

void update(InStructs<Item> before, OutStructs<Item> after) {
  Val i = global_id();
  when(i < before.size(), [&] {
    after[&Item::is_new][i] = !before[&Item::is_new][i];
    after[&Item::colour][i] = static_cast<u16>(Colour::green);
    after[&Item::span][&Span::high][i] += cast<i64>(before[&Item::span][&Span::low][i]);
    after[&Item::corners].write({i, 1, 0}, 2 * before[&Item::corners].read({i, 0, 0}, 3));
    atomic_add(after[&Item::hits][0], 1);
  });
}

}  // namespace

TEST_CASE("kernels read and write the fields of host structs", "[structs]") {
  const Client client = each_device();
  const std::vector<Item> items = generate(70, [](int i) {
    return Item{i % 3 == 0, Colour::red, {static_cast<i8>(-i), i64{i} << 33}, {{{1, 2, static_cast<f32>(i)}, {}}}, 5};
  });
  const Structs before(client, items), after(client, items);
  client.launch<update>(Grid::cover(70, 32), before, after);

  std::vector<Item> expected = items;
  for (Item& item : expected) {
    item.is_new = !item.is_new;
    item.colour = Colour::green;
    item.span.high += item.span.low;
    item.corners[1] = {2, 4, 2 * item.corners[0][2]};
    ++expected[0].hits;
  }
  CHECK(after.read() == expected);
  CHECK(before.read() == items);
  CHECK(after[&Item::span][&Span::low].slice(0, 0, 3).read<i8>() == std::vector<i8>{0, -1, -2});
}

TEST_CASE("a struct past the end is reported, and there may be none", "[structs]") {
  const Client client = each_device();
  const Structs none(client, std::vector<Item>{}), one(client, std::vector<Item>(1));
  CHECK(none.read().empty());
  client.launch<update>(Grid(1, 1), one, none);
  require_error(ErrorKind::out_of_bounds, {"structs_test.cpp"}, [&] { client.synchronize(); });
  require_error(ErrorKind::invalid_argument, {"[n, 16]", "u8 [2, 15]"},
                [&] { Structs<Span>(client.zeros(DType::u8, {2, 15})); });
}

}  // namespace kiln::test
