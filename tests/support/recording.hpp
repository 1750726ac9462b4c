// Recording and lowering kernels with no device.
#pragma once

#include "kiln/compiler/dsl.hpp"
#include "kiln/compiler/pipeline.hpp"
#include "kiln/ir/verify.hpp"

namespace kiln::test {

/// A GPU with none of the features that the pipeline can do without.
inline Target plain_gpu() {
  return {.backend = "test",
          .architecture = "plain",
          .features = {Feature::f64, Feature::storage_8bit, Feature::storage_16bit},
          .max_groups = {(1LL << 31) - 1, 65535, 65535}};
}

/// A small, aligned, contiguous tensor that may be written.
inline TensorSpec dense(DType dtype, u8 rank = 1, u8 divisor = 1) {
  return {dtype, rank, ir::Contiguity::contiguous, 16, divisor, true, true, true};
}

/// Records for groups of 256 threads, and a grid whose ids fit 31 bits.
inline ir::Function record_body(const std::vector<ArgumentSpec>& specs, std::function<void(Arguments&)> body) {
  return record({"test", std::move(body)}, specs, {{256, 1, 1}, {(1 << 23) - 1, 1, 1}}, plain_gpu());
}

/// Lowers, and verifies after every pass.
inline ir::Function lower_verified(const ir::Function& function, const Target& target = plain_gpu()) {
  return lower(function, target, [](std::string_view, const ir::Function& after) { ir::verify(after); });
}

inline int count(const ir::Function& function, ir::Op op, std::optional<ir::Type> type = {}) {
  int found = 0;
  walk(function, [&](ir::Value, const ir::Instruction& instruction) {
    found += instruction.op == op && instruction.type == type.value_or(instruction.type) ? 1 : 0;
  });
  return found;
}

}  // namespace kiln::test
