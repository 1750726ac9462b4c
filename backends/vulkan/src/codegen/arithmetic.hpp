// The lanewise ops of the lowered form, for one lane.
#pragma once

#include "codegen/registers.hpp"

namespace kiln::vulkan {

class Arithmetic {
 public:
  Arithmetic(SpirvBuilder& spirv, Registers& registers) : spirv_(spirv), registers_(registers) {}

  /// `dtype` is that of the last operand. Unless `fast`, the driver may neither fuse nor reorder a float op.
  Id apply(ir::Op op, DType dtype, const Ids& operands, bool fast = false);
  Id cast(Id value, DType from, DType to);
  /// A zero that the driver takes for a number that differs from thread to thread.
  Id opaque_zero(DType dtype);
  /// The same integer, of which the driver then knows nothing.
  Id hide(Id value, DType dtype) { return apply(ir::Op::bit_or, dtype, {value, opaque_zero(dtype)}); }
  /// As `hide`, but threads that agreed on the value are still known to.
  Id hide_uniformly(Id value, DType dtype);

 private:
  /// Would be the u32 `unused` in a group past the end of the grid; and so it is 0.
  Id zero_instead_of(Id unused, DType dtype);
  Id boolean_op(ir::Op op, const Words& operands);
  Id integer_op(ir::Op op, DType dtype, const Words& operands);
  Id float_op(ir::Op op, DType dtype, const Words& operands);
  Id cast_floats(Id value, DType from, DType to);

  /// A narrow signed lane as a 32-bit number.
  Id extend(Id lane, DType dtype);
  /// A 32-bit number as a narrow lane.
  Id wrap(Id number, DType dtype);
  Id exact(Id result);

  SpirvBuilder& spirv_;
  Registers& registers_;
};

}  // namespace kiln::vulkan
