// The validation layer cannot see what a kernel reaches by address, so the placing of barriers is tested here.

#include "../../backends/vulkan/src/device/hazards.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kiln::test {
namespace {

using Uses = std::vector<Dispatch::Use>;

const Memory first_memory{}, second_memory{};

Dispatch::Use reads(i64 start, i64 stop) { return {{&first_memory, start, stop - start}, false}; }
Dispatch::Use writes(i64 start, i64 stop) { return {{&first_memory, start, stop - start}, true}; }

std::vector<bool> barriers_before(const std::vector<Uses>& commands) {
  vulkan::Hazards hazards;
  std::vector<bool> barriers;
  barriers.reserve(commands.size());
  for (const Uses& uses : commands) barriers.push_back(hazards.needs_barrier(uses));
  return barriers;
}

bool has_barrier_between(const Dispatch::Use& first, const Dispatch::Use& second) {
  return barriers_before({{first}, {second}})[1];
}

}  // namespace

TEST_CASE("a barrier parts two commands only if they share a byte that one writes", "[vulkan]") {
  CHECK(has_barrier_between(writes(0, 16), reads(15, 32)));
  CHECK(has_barrier_between(reads(15, 32), writes(0, 16)));
  CHECK(has_barrier_between(writes(0, 16), writes(4, 8)));

  CHECK_FALSE(has_barrier_between(reads(0, 16), reads(0, 16)));
  CHECK_FALSE(has_barrier_between(writes(0, 16), writes(16, 32)));
  CHECK_FALSE(has_barrier_between(writes(0, 16), writes(8, 8)));
  CHECK_FALSE(has_barrier_between(writes(0, 16), {{&second_memory, 0, 16}, true}));
}

TEST_CASE("a barrier settles every command before it, and not the one after", "[vulkan]") {
  const std::vector<Uses> commands{
      {reads(0, 8), writes(0, 8)}, {writes(8, 16)}, {reads(0, 8), writes(16, 24)}, {reads(8, 16)}, {reads(16, 24)}};
  CHECK(barriers_before(commands) == std::vector{false, false, true, false, true});
}

TEST_CASE("a write is not forgotten behind many reads", "[vulkan]") {
  std::vector<Uses> commands(10 * vulkan::Hazards::most_uses, {reads(8, 16)});
  commands.front() = {writes(0, 8)};
  commands.back() = {reads(0, 8)};
  const auto barriers = std::ranges::count(barriers_before(commands), true);
  CHECK(barriers >= 1);
  CHECK(barriers <= 10);
}

}  // namespace kiln::test
