#include "dispatch.hpp"

#include "context.hpp"
#include "kiln/ir/arguments.hpp"
#include "tensor_state.hpp"

namespace kiln::detail {

void dispatch(Stream& stream, const ReadyKernel& kernel, const std::array<i64, 3>& groups,
              std::span<const BoundArgument> arguments, Arena& arena) {
  Context& context = stream.context;
  std::pmr::vector<Access> accesses(&arena);
  std::pmr::vector<Dispatch::Use> uses(&arena);
  accesses.reserve(arguments.size());
  uses.reserve(arguments.size() + 2);
  for (const BoundArgument& argument : arguments) {
    if (argument.region.bytes == 0) continue;
    accesses.push_back({&argument.tensor->storage.block, argument.writable});
    uses.push_back({argument.region, argument.writable});
  }
  PackingInputs inputs{*context.device, arguments, nullptr, kernel.id, {}, groups};
  if (kernel.plan.has_reports) {
    const Capture* capture = Capture::active(context);
    inputs.reports = &(capture != nullptr ? capture->client.stream() : stream).reports();
    uses.push_back({inputs.reports->counters(), true});
    uses.push_back({inputs.reports->log(), true});
  }
  auto* block = static_cast<std::byte*>(arena.allocate(kernel.plan.bytes + sizeof(u64), ir::tile_map_alignment));
  Dispatch part{kernel.module, {}, {block, block + kernel.plan.bytes}, uses};

  stream.submit({kernel.name, accesses, 1}, [&](Queue& queue) {
    const std::array<i64, 3>& limit = context.target.max_groups;
    std::array<i64, 3>& first = inputs.first_group;
    for (first[2] = 0; first[2] < groups[2]; first[2] += limit[2]) {
      for (first[1] = 0; first[1] < groups[1]; first[1] += limit[1]) {
        for (first[0] = 0; first[0] < groups[0]; first[0] += limit[0]) {
          for (int axis = 0; axis < 3; ++axis) part.groups[axis] = std::min(groups[axis] - first[axis], limit[axis]);
          pack(kernel.plan, inputs, block);
          queue.launch(part);
        }
      }
    }
  });
}

}  // namespace kiln::detail
