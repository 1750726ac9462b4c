// Each way to get an asynchronous pipeline wrong is reported.

#include "conformance/pipelined_product.hpp"
#include "reports.hpp"

namespace kiln::test {

TEST_CASE("each flaw of a pipelined product is reported", "[interpreter]") {
  const Client client = device_or_skip("interpreter");
  const std::vector<std::pair<Flaw, std::vector<std::string>>> reports{
      {Flaw::no_wait_for_full, {"role_mma"}},
      {Flaw::no_wait_for_empty, {"too many arrivals"}},
      {Flaw::releases_stage_early, {"data race", "write by tile_load", "read by role_mma"}},
      {Flaw::releases_own_group_only, {"data race", "write by tile_load"}},
      {Flaw::expects_too_many_bytes, {"deadlock", "lacks 0 arrivals and 16 bytes"}},
      {Flaw::reads_in_flight, {"accumulator is read in flight"}},
      {Flaw::no_begin, {"role_mma_begin"}},
      {Flaw::no_fence, {"tile_store", "no fence_async"}},
      {Flaw::no_sync_before_store, {"data race", "read by tile_store"}},
      {Flaw::no_wait_for_store, {"tile_store_wait is missing"}},
      {Flaw::no_sync_at_end, {"barrier_arrive_at", "the group ends"}},
  };
  for (const auto& [flaw, words] : reports) {
    DYNAMIC_SECTION("flaw " << static_cast<int>(flaw)) {
      pipelined_product(client, false, flaw);
      require_hazard(client, words);
    }
  }
}

}  // namespace kiln::test
