// The example programs, each of which checks itself against a host reference, on every device.

#include <catch2/generators/catch_generators.hpp>

#include "support/devices.hpp"
#include "support/programs.hpp"

namespace kiln::test {

TEST_CASE("the examples agree with their host references", "[examples]") {
  const Client client = each_device();
  const std::string example = GENERATE("attention", "radix_sort", "scatter", "stencil", "tree_search");
  const Finished run = run_program({"kiln-example-" + example}, {"KILN_DEVICE=" + client.name()});
  CAPTURE(example, run.out, run.err);
  CHECK(run.status == 0);
  CHECK(run.out.ends_with(" on " + client.name() + ": right\n"));
}

}  // namespace kiln::test
