// Each way to misuse the language gets a message that says what to write, with the user's file and line.

#include <fmt/format.h>

#include <catch2/matchers/catch_matchers_string.hpp>

#include "support/errors.hpp"
#include "support/recording.hpp"
#include "support/sources.hpp"

namespace kiln::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using enum MatrixUse;

struct Given {
  In<f32> x;
  Out<f32> y;
  Out<f16> matrix;
  Val<i64> i;
};

/// Requires that recording fails with these words, and blames the line of this call plus `lines_on`.
void require_refusal(std::initializer_list<std::string_view> words, const std::function<void(const Given&)>& body,
                     int lines_on = 0, Site site = Site::here()) {
  CAPTURE(site.line);
  const Error error = require_error(ErrorKind::invalid_kernel, words, [&] {
    record_body({dense(DType::f32), dense(DType::f32), dense(DType::f16, 2)}, [&](Arguments& arguments) {
      body({arguments.tensor(), arguments.tensor(), arguments.tensor(), global_id()});
    });
  });
  INFO(error.what());
  CHECK(error.file() == site.file);
  CHECK(error.line() == site.line + lines_on);
}

}  // namespace

// clang-format off
TEST_CASE("misused control flow is refused", "[misuse]") {
  require_refusal({"`break`", "break_loop()"}, [](Given k) { for (Val i : range(4)) { k.y[i] = 0; break; } });
  require_refusal({"`return`", "exit_thread()"}, [](Given k) { for (Val i : range(4)) { k.y[i] = 0; return; } });
  require_refusal({"records nothing", "exit_thread()"}, [](Given k) { when(k.i >= 4, [] { return; }); k.y[k.i] = 0; });
  require_refusal({"records nothing"}, [](Given k) { when(k.i >= 4, [] {}); });
  require_refusal({"must be a boolean, not i64", "v != 0"}, [](Given k) { when(k.i, [&] { k.y[0] = 0; }); });
  require_refusal({"boolx4", "lane_any"}, [](Given k) { when(k.x.read(0, 4) > 0, [&] { k.y[0] = 0; }); });
  require_refusal({"break", "loop"}, [](Given) { break_loop(); });
  require_refusal({"step", "0"}, [](Given k) { for (Val i : range(0, 4, 0)) k.y[i] = 0; });
  require_refusal({"integer, not f32"}, [](Given k) { for (Val i : range(k.x[0])) k.y[0] = i; });
  require_refusal({"integer, not f64"}, [](Given k) { for (Val i : range(0, 1, 0.25)) k.y[i] = 0; });
  require_refusal({"caught an exception"}, [](Given k) { try { when(k.i < 4, [] { throw 1; }); } catch (int) { k.y[0] = 0; } });
  require_refusal({"case 1", "twice"}, [](Given k) { switch_on(k.i).on(1, [] {}).on({2, 1}, [] {}); });
}

TEST_CASE("a value that has left its scope is refused", "[misuse]") {
  require_refusal({"outside its scope", "Var"}, [](Given k) {
    std::vector<Val<f32>> kept;
    when(k.i < 4, [&] { kept.push_back(k.x[k.i]); });
    k.y[0] = kept[0];
  }, 3);
  require_refusal({"outside its scope"}, [](Given k) {
    std::optional<Val<i64>> last;
    for (Val i : range(4)) last.emplace(i);
    k.y[*last] = 0;
  }, 3);

  std::optional<Val<i64>> stale;
  record_body({}, [&](Arguments&) { stale.emplace(global_id()); });
  require_refusal({"another kernel"}, [&](Given k) { k.y[*stale] = 0; });
  CHECK(require_error(ErrorKind::invalid_kernel, {"`launch`"}, [] { global_id(); }).line() == __LINE__);
}

TEST_CASE("mixed types and literals that do not fit are refused", "[misuse]") {
  require_refusal({"i64", "f32", "never promote", "cast<f32>"}, [](Given k) { k.x[0] * k.i; });
  require_refusal({"never promote"}, [](Given k) { k.y[0] = k.i; });
  require_refusal({"300", "u8"}, [](Given k) { cast<u8>(k.i) + 300; });
  require_refusal({"-1", "u32"}, [](Given k) { cast<u32>(k.i) < -1; });
  require_refusal({"0.5", "i64"}, [](Given k) { k.i * 0.5; });
  require_refusal({"100000", "f16"}, [](Given k) { k.matrix[0] = 1e5; });
  require_refusal({"f32x2", "f32x4"}, [](Given k) { k.x.read(0, 4) + k.x.read(0, 2); });
  require_refusal({"exp", "not i64"}, [](Given k) { exp(k.i); });
  require_refusal({"add", "not e4m3"}, [](Given k) { cast<e4m3>(k.x[0]) + cast<e4m3>(k.x[1]); });
  require_refusal({"not f32"}, [](Given k) { k.y[0] = 0; std::vector<Var<f32>> sums(2); ~sums[0]; });
  require_refusal({"no lane 4"}, [](Given k) { lane(k.x.read(0, 4), 4); });
}

TEST_CASE("misused views are refused", "[misuse]") {
  require_refusal({"read-only", "`Out`"}, [](Given k) { k.x[0] = 1; });
  require_refusal({"read-only"}, [](Given k) { atomic_add(k.x[0], 1); });
  require_refusal({"read-only"}, [](Given) { Table{1, 2}[0] = 1; });
  require_refusal({"one integer, not f32"}, [](Given k) { k.y[k.x[0]] = 1; });
  require_refusal({"rank 2", "3 coordinates"}, [](Given k) { k.matrix(0, 0, 0) = 1; });
  require_refusal({"extent -1"}, [](Given k) { k.x.reshape({-1, 8}); });
  require_refusal({"no axis 2"}, [](Given k) { k.matrix.extent(2); });
  require_refusal({"f32x4", "`write`"}, [](Given k) { k.y[0] = k.x.read(0, 4); });
  require_refusal({"32-bit and 64-bit", "f16"}, [](Given k) { atomic_add(k.matrix[0], 1); });
  require_refusal({"2 places for 1 values"}, [](Given k) { print("{} {}", k.i); });
}

TEST_CASE("a barrier or a subgroup op that not all threads reach is refused", "[misuse]") {
  require_refusal({"sync_group", "on line " + std::to_string(__LINE__ + 1), "assume_uniform"}, [](Given k) {
    when(k.i >= k.x.size(), [] { exit_thread(); });
    sync_group();
  }, 2);
  require_refusal({"sync_group", "`for`"}, [](Given k) { for ([[maybe_unused]] Val i : range(k.i)) sync_group(); });
  require_refusal({"subgroup", "`if`"}, [](Given k) { when(k.i % 2 == 0, [&] { k.y[0] = subgroup_sum(k.x[0]); }); });
}

TEST_CASE("misused fragments are refused", "[misuse][matrix]") {
  const auto zeros = [](int rows, int columns) { return Fragment::filled(0.0f, rows, columns); };
  const auto load = [](const Given& k, MatrixUse use, int rows) { return Fragment::load(use, k.matrix, {0, 0}, rows, 16); };
  require_refusal({"16 x 24", "multiples of 16"}, [](Given) { Fragment::filled(0.0f, 16, 24); });
  require_refusal({"`a` of i8", "16 and 32"}, [&](Given) { zeros(16, 16).as(a, DType::i8); });
  require_refusal({"16 x 16 `a`", "32 x 16 `b`"}, [&](Given k) { zeros(16, 16).add_product(load(k, a, 16), load(k, b, 32)); });
  require_refusal({"f16 accumulates in f32"}, [&](Given k) { Fragment::filled(0, 16, 16).add_product(load(k, a, 16), load(k, b, 16)); });
  require_refusal({"16 x 16", "32 x 16", "element by element"}, [&](Given) { zeros(16, 16) + zeros(32, 16); });
  require_refusal({"of f32", "view of f16", "`as`"}, [&](Given k) { zeros(16, 16).store(k.matrix, {0, 0}); });
  require_refusal({"{row, column}"}, [&](Given k) { zeros(16, 16).store(k.y, 0); });
  require_refusal({"uniform"}, [&](Given k) { Fragment::load(accumulator, k.matrix, {k.i, 0}, 16, 16).store(k.matrix, {0, 0}); });
  require_refusal({"never promote"}, [&](Given k) {
    zeros(16, 16).map([&](Val<f32> value) {
      return value * k.i;
    });
  }, 2);
}

TEST_CASE("misuse that C++ can see does not compile", "[misuse]") {
  // The compiler explains each failed instantiation once, so lines with the same fault use different types.
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"if (i < 4) y[i] = 0;", "for `if (v)` write `when("},
      {"Val<i32> n = 0; while (n) {}", "write `while_loop`"},
      {"Val<u32> n = 0; y[0] = n ? 1 : 2;", "for `?:` write `select`"},
      {"i > 0 && i < 4;", "write `a & b`, or `and_then("},
      {"i < 0 || i > 4;", "write `a | b`, or `or_else("},
      {"while_loop(i < 4, [] {});", "pass a function"},
      {"Val<f32> converted = i;", "write `cast<T>(v)`"},
      {"Val j = i; j = i;", "a Val is immutable"},
      {"auto element = y[0]; element = 1;", "a named element is only the value"},
      {"Client().launch([](const int*) {}, Grid(1, 1), nullptr);", "cannot take a pointer"},
      {"Client().launch([](In<f32>) {}, Grid(1, 1), 1.0f);", "takes a Tensor from the host"},
      {"Client().launch([](Val<f32>) {}, Grid(1, 1));", "one argument for each parameter"},
  };
  // clang-format on
  std::string code = "#include <kiln/kiln.hpp>\nusing namespace kiln;\n";
  for (std::size_t n = 0; n < mistakes.size(); ++n) {
    code += fmt::format("void mistake{}(Val<i64> i, Out<f32> y) {{ {} }}\n", n, mistakes[n].first);
  }
  const std::string said = diagnostics_of(code);
  for (std::size_t n = 0; n < mistakes.size(); ++n) {
    CAPTURE(mistakes[n].first);
    CHECK_THAT(said, ContainsSubstring(fmt::format("snippet.cpp:{}:", n + 3)) && ContainsSubstring(mistakes[n].second));
  }
}

}  // namespace kiln::test
