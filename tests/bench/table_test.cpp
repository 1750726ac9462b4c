#include "table.hpp"

#include <catch2/generators/catch_generators.hpp>
#include <regex>
#include <set>

#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/programs.hpp"
#include "support/sources.hpp"

namespace kiln::test {

using bench::parse_table;

TEST_CASE("a table reads the same however it was saved", "[bench]") {
  const std::string clean = "name\tgroup\tfrom\tto\tshape\tstrides\toffset\nflip\tg\tf32\tu8\t2,3\t3,-1\t2\n";
  const std::string saved = GENERATE_COPY(
      clean, "\xef\xbb\xbfname\tgroup\tfrom\tto\tshape\tstrides\toffset\r\nflip\tg\tf32\tu8\t\"2,3\"\t\"3,-1\"\t2\r\n",
      "# mine\r\rName\tgroup\tfrom\tto\tshape\tstrides\toffset\t\r\t\t\r flip \tg\tF32\tu8\t2, 3\t3, -1\t2",
      "offset\tnote\tstrides\tshape\tto\tfrom\tgroup\tname\n2\t\t3,-1\t2,3\tu8\tf32\tg\tflip\n");
  CHECK(to_string(parse_table(saved, "t.tsv")) == clean);
}

TEST_CASE("a bad table is refused with its line and column", "[bench]") {
  const auto refuses = [](const std::string& row, std::initializer_list<std::string_view> words) {
    require_error(ErrorKind::invalid_argument, words,
                  [&] { parse_table("name\tgroup\tin\tout\tbatch\tm\tn\tk\tlayout\n\n" + row, "t.tsv"); });
  };
  refuses("a\tg\tf32\tf32\t1\t4,096\t8\t8\tnn", {"t.tsv:3:", "'m'", "4,096"});
  refuses("a\tg\tf32\tf32\t1\t8\t8\t-8\tnn", {"t.tsv:3:", "'k'"});
  refuses("a\tg\thalf\tf32\t1\t8\t8\t8\tnn", {"'in'", "half"});
  refuses("a\tg\tf32\tf32\t1\t8\t8\t8", {"'layout'"});
  refuses("a\tg\tf32\tf32\t1\t8\t8\t8\tnn\tmore", {"10 cells", "9"});
  refuses("", {"no rows"});
  require_error(ErrorKind::invalid_argument, {"t.tsv:1:", "tabs"}, [] { parse_table("name,group,from\n", "t.tsv"); });
}

TEST_CASE("random tables read back, and have the groups of the fixed ones", "[bench]") {
  const auto groups_of = [](const bench::Table& table) {
    std::set<std::string> groups;
    for (const bench::Row& row : table) groups.insert(row.group);
    return groups;
  };
  for (const auto& [file, make] :
       {std::pair("copy.tsv", &bench::random_copies), std::pair("matmul.tsv", &bench::random_products)}) {
    const bench::Table fixed = parse_table(bytes_in(source_root() / "tools/bench/workloads" / file), file);
    for (u64 seed = 0; seed < 50; ++seed) {
      const std::string text = to_string(make(seed));
      REQUIRE(to_string(parse_table(text, file)) == text);
      REQUIRE(groups_of(make(seed)) == groups_of(fixed));
      REQUIRE(text != to_string(make(seed + 1)));
    }
  }
}

TEST_CASE("kiln-bench checks, times, skips and goes on past a refusal", "[bench]") {
  const Client client = device_or_skip("cpu");
  const std::string table = file_with("t.tsv",
                                      "name\tgroup\tin\tout\tbatch\tm\tn\tk\tlayout\n"
                                      "refused\ta\tbool\tbool\t1\t4\t4\t4\tnn\n"
                                      "small\ta\tf32\tf32\t3\t17\t9\t33\ttn\n"
                                      "large\ta\tf32\tf32\t1\t4096\t4096\t4096\tnn\n"
                                      "other\tb\tf32\tf32\t1\t4\t4\t4\tnn\n");
  const Finished finished = run_program({"kiln-bench", table, "--device", client.name(), "--group", "a", "--max-gflop",
                                         "1", "--budget", "0.01", "--tsv"});
  CAPTURE(finished.out, finished.err);
  CHECK(finished.status == 1);
  CHECK(std::regex_match(finished.out, std::regex("name\tgroup\tok\tkiln_us\tfirst_call_ms\tpeer\tpeer_us\tfloor_us\n"
                                                  "refused\ta\t0\t.*\n"
                                                  "small\ta\t1\t[0-9.]+\t[0-9.]+\t.*\t[0-9.]+\n"
                                                  "large\ta\tskipped\t.*\n")));
}

}  // namespace kiln::test
