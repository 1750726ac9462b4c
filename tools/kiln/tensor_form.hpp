// Tensors as the command line names them: TYPE:SHAPE[:STRIDES[:OFFSET]].
//
//   f32:480x640            row-major
//   bf16:4096x4096:t       with the last two axes column-major
//   u8:3x224x224:1x672x3   any strides, in elements
#pragma once

#include <string_view>

#include "kiln/ir/layout.hpp"

namespace kiln::inspector {

struct TensorForm {
  DType dtype;
  Layout layout;
};

DType parse_type(std::string_view name);
/// Integers with 'x' or commas between them.
Shape parse_numbers(std::string_view text);
TensorForm parse_tensor_form(std::string_view text);

}  // namespace kiln::inspector
