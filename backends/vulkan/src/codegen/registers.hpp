// How the IR's values are held in SPIR-V. A vector is a list of scalars, its lanes, as GPUs run it. Integers have no
// sign, and a lane of 8 or 16 bits is a zero-extended 32-bit word, so a device needs no narrow arithmetic.
#pragma once

#include <span>

#include "codegen/spirv_builder.hpp"
#include "kiln/ir/function.hpp"

namespace kiln::vulkan {

constexpr bool is_narrow(DType dtype) { return dtype != DType::boolean && size_of(dtype) < 4; }

class Registers {
 public:
  explicit Registers(SpirvBuilder& spirv) : spirv_(spirv) {}

  Id type(DType dtype);
  Id constant(Scalar scalar);

  /// The bytes of the lanes as 32-bit words, as they lie in memory. Bytes past the last lane are 0.
  Ids pack(const Ids& lanes, DType dtype);
  /// The reverse of `pack`.
  Ids unpack(const Ids& words, ir::Type type);

  /// A SPIR-V vector of words from its parts, and back. A single word stands for itself.
  Id join_words(const Ids& words);
  Ids split_words(Id vector, int count);

  /// The device's own type for an element, which casts and matrices take; and a lane in that type.
  Id native_type(DType dtype);
  Id to_native(Id lane, DType dtype);
  Id from_native(Id value, DType dtype);

 private:
  Id pack_word(std::span<const Id> lanes, int bits);

  SpirvBuilder& spirv_;
  std::map<Ids, Id> word_of_lanes_;  // lanes that only move are stored as the word that they were loaded as
};

}  // namespace kiln::vulkan
