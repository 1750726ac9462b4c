// Fills the argument block of a launch, by a plan that is made once for each kernel.
#pragma once

#include <span>

#include "kiln/runtime/backend.hpp"
#include "reports.hpp"

namespace kiln::detail {

struct TensorState;

/// One argument of a launch. It is made in place: a copy so soon after its narrow fields are written stalls the core.
struct BoundArgument {
  explicit BoundArgument(Scalar scalar) : spec(ScalarSpec{scalar.dtype}), bits(scalar.bits) {}
  template <class Spec>
  BoundArgument(const Spec& spec, const TensorState& tensor, bool writable)
      : spec(spec), tensor(&tensor), writable(writable) {}

  ArgumentSpec spec;
  u64 bits = 0;                         // of a scalar
  const TensorState* tensor = nullptr;  // of anything else
  bool writable = false;
};

struct PackingPlan {
  enum class Source : u8 {
    scalar,
    address,
    dimension,
    tile_map,
    report_counters,
    report_log,
    kernel_id,
    first_group,
    all_groups,
  };
  struct Field {
    Source source;
    ir::Dimension dimension;
    u8 axis;
    int argument;
    int offset;
    int bytes;
  };

  PackingPlan() = default;
  explicit PackingPlan(const ir::Function& lowered);

  std::vector<Field> fields;
  int bytes = 0;
  bool has_reports = false;
};

struct PackingInputs {
  Device& device;
  std::span<const BoundArgument> arguments;
  const ReportBuffers* reports;
  u32 kernel_id;
  std::array<i64, 3> first_group, all_groups;
};

/// `block` has `plan.bytes` and 8 more.
void pack(const PackingPlan& plan, const PackingInputs& inputs, std::byte* block);

}  // namespace kiln::detail
