// A library of vector math functions, for `kiln-bench math`.
#pragma once

#include "kiln/ir/op.hpp"
#include "peer.hpp"

/// Adds each of the library's ways to compute `count` results, a multiple of 64, from arrays aligned to 64 bytes.
extern "C" [[gnu::visibility("default")]] void kiln_math_peer(kiln::ir::Op op, kiln::DType dtype, const void* x,
                                                              const void* y, void* results, kiln::i64 count,
                                                              kiln::bench::Candidates& candidates);
