#include "tools/kiln/npy.hpp"

#include "harness.hpp"

bool read_input(std::string_view input) {
  using namespace kiln::inspector;
  const HostArray array = parse_npy(input);
  const HostArray again = must([&] { return parse_npy(print_npy(array.dtype, array.layout.shape(), array.bytes)); });
  return again.dtype == array.dtype && again.layout.shape() == array.layout.shape() && again.bytes == array.bytes;
}
