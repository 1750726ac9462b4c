#include "tools/bench/table.hpp"

#include "harness.hpp"

bool read_input(std::string_view input) { return !to_string(kiln::bench::parse_table(input, "input")).empty(); }
