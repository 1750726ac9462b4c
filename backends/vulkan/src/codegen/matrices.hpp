// Matrix fragments as cooperative matrices. Lane i of a fragment is component i of the matrix, wherever the driver
// puts that. A fragment stays a matrix from one matrix op to the next, and becomes lanes only where lanes are asked
// for.
#pragma once

#include <optional>

#include "codegen/binary.hpp"
#include "codegen/memory.hpp"

namespace kiln::vulkan {

struct Fragment {
  /// Operand `use` of a product of this shape.
  Fragment(const MatrixShape& shape, ir::MatrixUse use);

  DType dtype;
  ir::MatrixUse use;
  int rows, columns;

  friend bool operator==(const Fragment&, const Fragment&) = default;
};

/// The fragment that an instruction makes, if it is a matrix op that makes one.
std::optional<Fragment> fragment_made(const ir::Function& function, const ir::Instruction& instruction);
/// The fragment that an instruction takes as operand `index`, if it is a matrix op that takes one there.
std::optional<Fragment> fragment_taken(const ir::Function& function, const ir::Instruction& instruction, int index);

/// Where a fragment lies in memory.
struct MatrixLayout {
  MatrixAccess access;
  Id stride;  // a u32, in elements
  bool column_major;
};

class MatrixOps {
 public:
  MatrixOps(SpirvBuilder& spirv, Registers& registers) : spirv_(spirv), registers_(registers) {}

  Id type(const Fragment& fragment);
  /// Components past the last lane are 0.
  Id from_lanes(const Fragment& fragment, const Ids& lanes);
  Ids to_lanes(const Fragment& fragment, Id matrix, int count);

  Id load(const Fragment& fragment, const MatrixLayout& layout);
  void store(const Fragment& fragment, Id matrix, const MatrixLayout& layout);
  Id multiply_add(const Fragment& sum, const Ids& matrices);

 private:
  /// `head`, and then the layout, the stride and the memory operands.
  Words with_layout(Words head, DType dtype, const MatrixLayout& layout);

  SpirvBuilder& spirv_;
  Registers& registers_;
};

/// A kernel that writes how many components a thread holds of each fragment, as words from the address that is pushed.
Binary component_counter(std::span<const Fragment> fragments, const Target& target);

}  // namespace kiln::vulkan
