#include "kiln/ir/layout.hpp"

#include <random>
#include <set>

#include "support/errors.hpp"

namespace kiln::test {
namespace {

Layout random_layout(std::mt19937& random) {
  Shape shape, strides;
  for (auto rank = random() % 5; rank > 0; --rank) {
    shape.push_back(static_cast<i64>(random() % 4) + 1);
    strides.push_back(static_cast<i64>(random() % 25) - 12);
  }
  return {shape, strides, 200};
}

std::vector<i64> offsets(const Layout& layout) {
  std::vector<i64> result(layout.size());
  for (i64 i = 0; i < layout.size(); ++i) result[i] = layout.offset_of(i);
  return result;
}

TEST_CASE("layouts obey their laws at every coordinate", "[ir][layout]") {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Layout layout = random_layout(random);
    CAPTURE(to_string(layout.shape()), to_string(layout.strides()));
    const std::vector<i64> all = offsets(layout);
    const std::set<i64> distinct(all.begin(), all.end());

    REQUIRE(layout.footprint().first == *distinct.begin());
    REQUIRE(layout.footprint().last == *distinct.rbegin());
    REQUIRE(layout.overlaps_itself() == (distinct.size() != all.size()));
    REQUIRE(offsets(layout.merged()) == all);
    REQUIRE(offsets(layout.merged().reshape(layout.shape()).value()) == all);
    if (const auto flat = layout.reshape({-1})) REQUIRE(offsets(*flat) == all);
    if (layout.rank() > 0) REQUIRE(offsets(layout.flip(0).flip(0)) == all);
  }
}

TEST_CASE("views give the expected layouts", "[ir][layout]") {
  const Layout image = Layout::row_major({3, 4, 5});
  CHECK(image.permute({1, 2, 0}).merged() == Layout({20, 3}, {1, 20}));
  CHECK(image.slice(-1, 1, 5, 3) == Layout({3, 4, 2}, {20, 5, 3}, 1));
  CHECK(image.flip(1) == Layout({3, 4, 5}, {20, -5, 1}, 15));
  CHECK(Layout::row_major({4, 1}).broadcast_to({2, 4, 3}) == Layout({2, 4, 3}, {0, 1, 0}));
  CHECK_FALSE(image.permute({2, 1, 0}).reshape({60}));
  CHECK(Layout::row_major({2, 0}).flip(1).size() == 0);
}

TEST_CASE("bad layouts are refused with both sides named", "[ir][layout]") {
  const Layout matrix = Layout::row_major({2, 3});
  constexpr auto kind = ErrorKind::invalid_argument;
  require_error(kind, {"[0, 0]", "[2, 3]"}, [&] { matrix.permute({0, 0}); });
  require_error(kind, {"[2, 3]", "no axis 2"}, [&] { matrix.flip(2); });
  require_error(kind, {"from 1 to 4", "[2, 3]"}, [&] { matrix.slice(1, 1, 4); });
  require_error(kind, {"[2, 3]", "[4, 3]"}, [&] { matrix.broadcast_to({4, 3}); });
  require_error(kind, {"[2, 3]", "[4, -1]"}, [&] { matrix.reshape({4, -1}); });
  require_error(kind, {"negative"}, [&] { Layout::row_major({-2}); });
  require_error(kind, {"2^59"}, [&] { Layout::row_major({1LL << 40, 1LL << 40}); });
}

}  // namespace
}  // namespace kiln::test
