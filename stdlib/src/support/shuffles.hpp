// Rearranging lanes among a CPU's registers.
#pragma once

#include "kiln/compiler/dsl.hpp"

namespace kiln::stdlib {

/// The columns of a matrix, given its rows. Both counts are powers of two.
std::vector<Val<>> transpose(const std::vector<Val<>>& rows);

/// Transposes a row-major matrix that is held in registers of equal width.
std::vector<Val<>> transpose(const std::vector<Val<>>& registers, int rows, int columns);

}  // namespace kiln::stdlib
