// A function laid out for running: its scopes as one list of steps, so that a subgroup can stop anywhere and go on
// later, and its values in registers that are used again once they are dead.
#pragma once

#include <utility>
#include <vector>

#include "kiln/ir/arguments.hpp"

namespace kiln::interpreter {

/// A value or a slot takes `lanes` rows of the register file, from `place` on. For an array or a tile map, `place` is
/// an index into `Program::arrays`; for barriers, the number of the first.
struct Register {
  u32 place = 0;
  int lanes = 0;
  DType dtype = DType::boolean;
};

struct Step {
  /// An instruction with scopes is several steps.
  enum class Part : u8 { start, otherwise, end };

  ir::Op op;
  Part part = Part::start;
  const ir::Instruction* instruction;
  Register result;
  std::vector<Register> operands;
  u32 scope_end = 0;  // the step that closes the scope that is open after this one
  u32 partner = 0;    // for the end of a loop, its start; inside a role, otherwise, the role's start
  bool in_role = false;
  int argument_offset = 0;

  template <class T = i64>
  T attribute(ir::Attribute which) const {
    return instruction->attribute<T>(which);
  }
};

struct ArrayDeclaration {
  const ir::Instruction* instruction;
  i64 offset = 0;  // in bytes, within the argument block, shared memory, a thread's local memory or `Program::tables`
  i64 count = 0;
};

class Program {
 public:
  Program(ir::Function source, int subgroup_size, bool is_lowered);
  Program(const Program&) = delete;

  const ir::Function function;
  const int subgroup_size;
  const int width;        // the threads in a row of the register file
  const bool is_lowered;  // whether the promises of the lowered form must hold

  std::vector<Step> steps;
  u32 register_rows = 0;
  std::vector<ArrayDeclaration> arrays;
  std::vector<int> barrier_arrivals;
  std::vector<std::byte> tables;
  i64 local_bytes = 0;
  i64 shared_bytes = 0;
  int shared_granule = 8;  // the smallest element in shared memory
};

}  // namespace kiln::interpreter
