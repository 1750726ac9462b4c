// The passes, one to a file. pipeline.cpp has their order.
#pragma once

#include "kiln/ir/function.hpp"

namespace kiln {

void check_target(ir::Function& function, const Target& target);

void promote_slots(ir::Function& function, const Target& target);
void fold(ir::Function& function, const Target& target);
void number_values(ir::Function& function, const Target& target);
void apply_ranges(ir::Function& function, const Target& target);
void remove_dead_code(ir::Function& function, const Target& target);
void hoist_checks(ir::Function& function, const Target& target);
void flatten_offsets(ir::Function& function, const Target& target);
void narrow_indices(ir::Function& function, const Target& target);

void lower_matrices(ir::Function& function, const Target& target);
void lower_math(ir::Function& function, const Target& target);
void lower_async_copies(ir::Function& function, const Target& target);
void lower_atomics(ir::Function& function, const Target& target);
void lower_booleans(ir::Function& function, const Target& target);
void lower_floats(ir::Function& function, const Target& target);
void lower_casts(ir::Function& function, const Target& target);
void lower_accesses(ir::Function& function, const Target& target);
void lower_loops(ir::Function& function, const Target& target);
void lower_integers(ir::Function& function, const Target& target);
void lower_reports(ir::Function& function, const Target& target);

void split_grid(ir::Function& function, const Target& target);
void forget_facts(ir::Function& function, const Target& target);
void pack_shared(ir::Function& function, const Target& target);

}  // namespace kiln
