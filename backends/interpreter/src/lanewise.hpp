// A lanewise op over every lane of every thread at once. The commonest ops have loops of their own, for speed; the rest
// call the evaluator, which defines them all.
#pragma once

#include <array>

#include "program.hpp"

namespace kiln::interpreter {

/// The zero-extended bits of each operand. One that the op lacks repeats the first.
using Inputs = std::array<const u64*, 3>;

void compute(const Step& step, const Inputs& inputs, u64* results, int count);

/// Which bits of each result depend on undefined bits of the inputs. Returns whether any does.
bool trace_undefined(const Step& step, const Inputs& inputs, const Inputs& undefined, u64* results, int count);

/// Whether `a op b`, for add, sub, mul or shl, leaves the range of the type.
bool wraps(ir::Op op, Scalar a, Scalar b);

constexpr u64 all_bits(DType dtype) { return Scalar(dtype, ~u64{0}).bits; }

}  // namespace kiln::interpreter
