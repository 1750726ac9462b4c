#include "tools/kiln/tensor_form.hpp"

#include "harness.hpp"

bool read_input(std::string_view input) {
  const kiln::Layout layout = kiln::inspector::parse_tensor_form(input).layout;
  return layout.size() == 0 || layout.offset_of(layout.size() - 1) <= layout.footprint().last;
}
