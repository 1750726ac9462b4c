#include "harness.hpp"
#include "kiln/ir/text.hpp"

bool read_input(std::string_view input) {
  using namespace kiln::ir;
  const std::string text = print(parse(input), Sites::keep);
  return must([&] { return print(parse(text), Sites::keep) == text; });
}
