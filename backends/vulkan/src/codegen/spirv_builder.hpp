// Assembles a SPIR-V module with one compute entry point. It knows the format's sections, and nothing of Kiln's IR.
//
//   SpirvBuilder spirv;
//   const Id sum = spirv.op(spv::Op::OpIAdd, spirv.uint_type(32), {spirv.word(1), spirv.word(2)});
//   const std::vector<u32> module = spirv.finish(64);
#pragma once

#include <spirv/unified1/GLSL.std.450.h>

#include <functional>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp11>
#include <string_view>
#include <vector>

#include "kiln/ir/dtype.hpp"

namespace kiln::vulkan {

using Id = u32;
using Ids = std::vector<Id>;

/// An operand: an id, a literal or an enumerant.
struct Word {
  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Word(T value) : bits(static_cast<u32>(value)) {}

  u32 bits;

  friend auto operator<=>(Word, Word) = default;
};
using Words = std::vector<Word>;

class SpirvBuilder {
 public:
  SpirvBuilder();

  void require(spv::Capability capability) { capabilities_.insert(capability); }
  void require(std::string_view extension) { extensions_.insert(extension); }
  void set_mode(spv::ExecutionMode mode, const Words& operands = {});
  void decorate(Id id, const Words& decoration);

  // Types and constants: each is declared once, however often it is asked for.
  Id type(spv::Op op, const Words& operands = {});
  Id bool_type() { return type(spv::Op::OpTypeBool); }
  Id uint_type(int bits) { return type(spv::Op::OpTypeInt, {bits, 0}); }
  Id float_type(int bits);
  /// For a count of 1, the element itself.
  Id vector_type(Id element, int count);
  Id array_type(Id element, i64 count) { return type(spv::Op::OpTypeArray, {element, word(count)}); }
  Id pointer_type(spv::StorageClass space, Id pointee) { return type(spv::Op::OpTypePointer, {space, pointee}); }
  /// A struct around one array with an explicit layout. A count of 0 leaves its length open.
  Id block_type(Id element, int stride, i64 count, bool read_only = false);
  Id constant(spv::Op op, Id type, const Words& operands = {});
  Id word(Word value) { return constant(spv::Op::OpConstant, uint_type(32), {value}); }
  Id wide_word(u64 value) { return constant(spv::Op::OpConstant, uint_type(64), {value, value >> 32}); }
  Id zero(Id type) { return constant(spv::Op::OpConstantNull, type); }

  Id variable(spv::StorageClass space, Id type);
  Id load_builtin(spv::BuiltIn builtin, Id type);
  /// One axis of a builtin that has three.
  Id grid_builtin(spv::BuiltIn builtin, int axis);

  Id op(spv::Op op, Id type, const Words& operands);
  Id glsl(GLSLstd450 function, Id type, const Words& operands);
  /// An instruction with no result.
  void statement(spv::Op op, const Words& operands);

  Id new_label() { return next_id_++; }
  Id current_block() const { return block_; }
  void begin_block(Id label);
  /// Does nothing if a jump has ended the block already.
  void end_block(spv::Op terminator, const Words& operands);
  void branch_to(Id label) { end_block(spv::Op::OpBranch, {label}); }
  void if_else(Id condition, const std::function<void()>& then, const std::function<void()>& otherwise = {});

  std::vector<u32> finish(int group_size);

 private:
  using Section = std::vector<u32>;
  static void append(Section& section, spv::Op op, const Words& head, const Words& tail = {});
  Id declare_once(spv::Op op, const Words& result_type, const Words& operands);

  Id next_id_ = 1;
  Id glsl_set_ = next_id_++;
  Id entry_point_ = next_id_++;
  Id first_block_ = next_id_++;
  Id block_ = first_block_;  // 0 after a jump

  std::set<spv::Capability> capabilities_;
  std::set<std::string_view> extensions_;
  Section modes_, decorations_, declarations_, locals_, code_;
  Words globals_;
  std::map<Words, Id> declared_, blocks_;
  std::map<spv::BuiltIn, Id> builtins_;
};

}  // namespace kiln::vulkan
