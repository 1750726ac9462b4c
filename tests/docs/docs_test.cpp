// The docs stay true: their C++ compiles, and the list of ops is the one in the op table.
//
// A block fenced as `cpp` holds declarations, and one fenced as `cpp statements` the inside of a function that has a
// `Client client`. Each sees the blocks before it on its page, kiln/kiln.hpp and the namespace kiln.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <catch2/catch_test_macros.hpp>
#include <fstream>

#include "kiln/ir/op.hpp"
#include "support/sources.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

/// The code of many pages, as one file. Each block opens a scope inside the last, so it may reuse a name.
class Program {
 public:
  void add_page(const fs::path& page) {
    std::string declarations, statements, *block = nullptr;
    int namespaces = 0, scopes = 0, number = 0;
    for (const std::string& line : read_lines(page)) {
      ++number;
      if (line == "```cpp") {
        block = &declarations;
        *block += fmt::format("namespace block{} {{\n", blocks_++);
        ++namespaces;
      } else if (line == "```cpp statements") {
        block = &statements;
        *block += "{\n";
        ++scopes;
      } else if (line.starts_with("```")) {
        block = nullptr;
      } else if (block != nullptr) {
        std::string& part = line.starts_with("#include") ? includes_ : *block;
        part += fmt::format("#line {} \"{}\"\n{}\n", number, page.filename().string(), line);
      }
    }
    body_ += fmt::format("{}void statements{}(Client client) {{\n{}{}\n", declarations, pages_++, statements,
                         std::string(scopes + 1 + namespaces, '}'));
  }

  int blocks() const { return blocks_; }
  std::string text() const { return includes_ + "using namespace kiln;\n" + body_; }

 private:
  std::string includes_ = "#include <kiln/kiln.hpp>\n", body_;
  int blocks_ = 0, pages_ = 0;
};

std::string operands_of(const ir::OpInfo& op) {
  const auto optional = op.operands.end() - op.optional_operands;
  std::string text = fmt::to_string(fmt::join(op.operands.begin(), optional, ", "));
  if (op.optional_operands > 0) text += fmt::format(" [, {}]", fmt::join(optional, op.operands.end(), ", "));
  return op.variadic ? text + "..." : text;
}

std::string attributes_of(const ir::OpInfo& op) {
  std::vector<std::string_view> names;
  names.reserve(op.attributes.size());
  for (const ir::Attribute attribute : op.attributes) names.push_back(info(attribute).name);
  if (op.has_data) names.emplace_back("numbers");
  if (op.has_text) names.emplace_back("text");
  return fmt::to_string(fmt::join(names, ", "));
}

std::string needs_of(const ir::OpInfo& op) {
  std::vector<std::string> needs;
  if (op.needs == ir::Uniformity::group) needs.emplace_back("whole group");
  if (op.needs == ir::Uniformity::subgroup) needs.emplace_back("whole subgroup");
  if (op.feature) needs.push_back(fmt::format("`{}`", to_string(*op.feature)));
  return fmt::to_string(fmt::join(needs, ", "));
}

std::string ops_page() {
  std::string page =
      "# Ops\n\n"
      "Every op of [the IR](ir.md), generated from `ir/src/op_table.cpp` by `./dev test 'write docs/ops.md'`.\n"
      "\"Needs\" says which threads must reach the op together, and what feature the target must have.\n\n"
      "| Op | Operands | Attributes | Meaning | Needs |\n|---|---|---|---|---|\n";
  for (const ir::OpInfo& op : ir::all_ops()) {
    page += fmt::format("| `{}` | {} | {} | {} | {} |\n", op.name, operands_of(op), attributes_of(op), op.meaning,
                        needs_of(op));
  }
  return page;
}

}  // namespace

TEST_CASE("the C++ in the docs compiles", "[docs]") {
  Program program;
  program.add_page(source_root() / "README.md");
  for (const fs::path& page : fs::directory_iterator(source_root() / "docs")) {
    if (page.extension() == ".md") program.add_page(page);
  }
  REQUIRE(program.blocks() > 0);
  const std::string said = diagnostics_of(program.text());
  INFO(said);
  CHECK(said.empty());
}

TEST_CASE("docs/ops.md is current", "[docs]") {
  const bool is_current = fmt::format("{}\n", fmt::join(read_lines(source_root() / "docs/ops.md"), "\n")) == ops_page();
  INFO("to renew it: ./dev test 'write docs/ops.md'");
  CHECK(is_current);
}

TEST_CASE("write docs/ops.md", "[.]") { CHECK((std::ofstream(source_root() / "docs/ops.md") << ops_page()).good()); }

}  // namespace kiln::test
