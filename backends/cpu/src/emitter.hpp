// Turns a lowered kernel into the LLVM function of entry.hpp, with its threads as SIMD lanes. control_flow.cpp has the
// scopes, branches, loops and jumps; instructions.cpp has the rest.
#pragma once

#include "entry.hpp"
#include "gangs.hpp"
#include "memory.hpp"
#include "plan.hpp"

namespace kiln::cpu {

/// Adds the entry and the size of its scratch memory to a module.
void emit_kernel(LLVMModuleRef module, const ir::Function& function, const Target& target);

class Emitter {
 public:
  Emitter(Ref entry, const ir::Function& function, const Target& target);

  /// Gives the bytes of scratch memory that the kernel needs.
  i64 emit();

 private:
  using Value = ir::Value;
  using Instruction = ir::Instruction;

  /// Where a slot or a carried value is kept: a variable for each pack.
  struct Storage {
    std::vector<Gangs::Variable> variables;
    bool is_scalar = false;
    int divergence = 0;  // where it was declared
  };

  /// A mask that threads leave as the code runs.
  struct Roster {
    Gangs::Variable lanes, is_full;
  };

  /// A loop, or the whole kernel.
  struct Frame {
    Block next_round, end;
    std::optional<Roster> running;  // in this round; only if threads may part in it
    std::optional<Roster> staying;  // for later rounds; only if threads may leave at different times
  };

  // control_flow.cpp
  void emit_group();
  void emit_collective_scope(const ir::Scope& scope, bool starts_round);
  void emit_stretch(Stretch stretch, bool starts_round);
  void emit_scope(Stretch scope);
  void emit_body(Value construct, const ir::Scope& scope);
  void emit_branch(Value value);
  void emit_divergent_arm(const ir::Scope& scope, const Pack& mask);
  void emit_loop(Value value);
  void emit_unrolled(Value value, const std::vector<Scalar>& counters);
  Pack start_divergent_round(const Roster& staying, const Pack& goes_on, Block end);
  void emit_jump(Value value);
  bool is_cheap(const ir::Scope& scope) const;
  bool notes_fault(const ir::Scope& scope) const;

  Roster declare_roster();
  void assign(const Roster& roster, const Pack& mask);
  void remove(const Roster& roster, const Pack& mask);
  Pack members(const Roster& roster);

  // instructions.cpp
  void emit_presets();
  Ref allocate(const Instruction& array);
  void emit_instruction(Value value);
  Packs evaluate(Value value, const Instruction& instruction);
  Pack thread_id();
  Packs emit_lanewise(Value value, const Instruction& instruction);
  Packs emit_bitcast(const Packs& from, ir::Type to);
  Packs emit_concat(Value value, const Instruction& instruction);
  Packs emit_swizzle(const Packs& from, const Instruction& instruction);
  Pack emit_shuffle(const Pack& from, const Pack& thread);
  Packs emit_access(Value value, const Instruction& instruction);
  /// A load, with `data` as its fill, or a store.
  Packs transfer(ir::Op op, const Access& access, const Packs& data);
  Packs transfer_local(ir::Op op, const Access& access, const Packs& data, i64 count);

  Packs operand(Value instruction, int position);
  /// The operand of an instruction that takes a scalar.
  Pack scalar_operand(Value instruction, int position) { return operand(instruction, position)[0]; }
  /// A uniform scalar, as a value of `type`.
  Packs repeated(Ref scalar, ir::Type type) const;
  Pack of_thread(DType dtype, Ref value) const { return Simd::of(dtype, plan_.width, value); }
  Ref parameter(Parameter which) const { return LLVMGetParam(entry_, static_cast<unsigned>(which)); }

  void declare(Value value, Gangs::Owner owner);
  Packs read(Value value);
  void write(Value value, const Packs& packs);

  Ref entry_;
  const ir::Function& function_;
  const Isa& isa_;
  const Plan plan_;
  const Ranges ranges_;
  Code code_;
  Simd simd_;
  Accessor memory_;
  Scratch scratch_;
  Gangs gangs_;

  ir::ValueMap<Packs> values_;
  ir::ValueMap<Ref> addresses_;  // of arrays and pooled slots
  ir::ValueMap<Storage> storage_;
  i64 stack_bytes_ = 0;
  Ref group_x_ = nullptr;

  std::vector<Frame> frames_;
  Pack mask_;           // the threads that run; there is at least one, except in a cheap scope
  int divergence_ = 0;  // how many of the open scopes may leave some threads out
};

}  // namespace kiln::cpu
