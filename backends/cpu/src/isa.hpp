// The instruction sets that the backend generates code for, and the Targets that describe them.
#pragma once

#include <string_view>
#include <vector>

#include "kiln/ir/target.hpp"

namespace kiln::cpu {

struct Isa {
  std::string_view name;
  std::string_view triple;
  std::string_view baseline;  // the oldest processor that has it
  int vector_bytes;
  int vector_registers;
  Features features;  // beyond those of every CPU

  int masked_bytes = 0;  // the narrowest element that a masked load or store takes; 0 if there is no such instruction
  bool has_mask_registers = false;  // masked accesses are as cheap as plain ones, and there are scatters
  bool has_gathers = false;
  std::string_view permute;  // the intrinsic that reorders a register of 32-bit lanes by another

  bool is_x86() const { return triple.starts_with("x86_64"); }
};

const Isa& isa_of(const Target& target);
/// LLVM's name for the processor, and the features that it has or lacks beyond what that name implies.
std::string processor_of(const Target& target);
std::string features_of(const Target& target);

/// One for each instruction set, on a typical processor.
std::vector<Target> named_targets();

/// This machine, as KILN_CPU_TARGET and KILN_CPU_THREADS narrow it.
Target host_target();

}  // namespace kiln::cpu
