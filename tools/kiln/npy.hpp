// NumPy's .npy files. NumPy has no bf16 or fp8, so those travel as unsigned integers of their size.
#pragma once

#include <string>

#include "kiln/ir/layout.hpp"

namespace kiln::inspector {

struct HostArray {
  DType dtype;
  Layout layout;      // row-major or column-major
  std::string bytes;  // in this machine's order
};

/// The type that stands for `dtype` in a file.
DType npy_dtype(DType dtype);

/// Reads formats 1 to 3, in either order of axes and of bytes.
HostArray parse_npy(std::string_view file);
/// `bytes` are the elements in row-major order.
std::string print_npy(DType dtype, const Shape& shape, std::string_view bytes);

}  // namespace kiln::inspector
