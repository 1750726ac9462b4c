// Fills the argument block of a launch, by a plan that is made once for each kernel.
#pragma once

#include <span>

#include "kiln/runtime/backend.hpp"
#include "reports.hpp"
#include "tensor_state.hpp"

namespace kiln::detail {

/// One argument of a launch. It is made in place: a copy so soon after its narrow fields are written stalls the core.
struct BoundArgument {
  explicit BoundArgument(Scalar scalar) : spec(ScalarSpec{scalar.dtype}), bits(scalar.bits) {}
  template <class Spec>
  BoundArgument(const Spec& spec, const TensorState& tensor, bool writable)
      : spec(spec),
        bits(tensor.address),
        tensor(&tensor),
        layout(&tensor.layout),
        region(tensor.region),
        writable(writable) {}

  ArgumentSpec spec;
  u64 bits = 0;  // a scalar's, or the address of element 0
  // The rest is for tensors and tiles. In a repeated launch, `tensor` is only one that holds the region.
  const TensorState* tensor = nullptr;
  const Layout* layout = nullptr;
  Region region;
  bool writable = false;
};

struct PackingPlan {
  enum class Source : u8 {
    bits,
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
