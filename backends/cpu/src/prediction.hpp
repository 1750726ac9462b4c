// How lines and verdicts pass through arithmetic. Where an op keeps a line only sometimes (a clamp, a division, a
// widening), the result guesses the usual case and adds the condition for it to `holds`.
#pragma once

#include "pack.hpp"

namespace kiln::cpu {

std::optional<Line> predict_line(Simd& simd, const Operation& operation, const Packs& operands);
std::optional<Verdict> predict_verdict(Simd& simd, ir::Op op, const Packs& operands);

}  // namespace kiln::cpu
