#include "device/device.hpp"

#include <cstring>

#include "codegen/matrices.hpp"

namespace kiln::vulkan {

VulkanDevice::VulkanDevice(const Adapter& adapter)
    : target_(adapter.target()),
      context_(adapter),
      zeros_(context_, sizeof(u32), Placement::host),
      queries_(context_, timeline_),
      timeline_(context_) {
  std::memset(zeros_.host, 0, zeros_.bytes);
  if (!target_.matrix_shapes.empty()) drop_uneven_matrix_shapes();
}

void VulkanDevice::drop_uneven_matrix_shapes() {
  constexpr std::array uses{ir::MatrixUse::a, ir::MatrixUse::b, ir::MatrixUse::accumulator};
  std::vector<Fragment> fragments;
  for (const MatrixShape& shape : target_.matrix_shapes) {
    for (const ir::MatrixUse use : uses) fragments.emplace_back(shape, use);
  }

  const Binary binary = component_counter(fragments, target_);
  const Pipeline counter(context_, compile(context_, binary), binary, Payload(sizeof(Address)));
  const Buffer counts(context_, std::ssize(fragments) * 4, Placement::host);
  const Dispatch::Use written{{&counts, 0, counts.bytes}, true};
  const std::unique_ptr<Queue> queue = make_queue();
  queue->launch({&counter, {1, 1, 1}, std::as_bytes(std::span(&counts.address, 1)), std::span(&written, 1)});
  queue->synchronize();

  const auto* components = reinterpret_cast<const i32*>(counts.host);
  std::erase_if(target_.matrix_shapes, [&](const MatrixShape& shape) {
    return std::ranges::any_of(uses, [&](ir::MatrixUse use) {
      const auto fragment = std::ranges::find(fragments, Fragment(shape, use));
      return components[fragment - fragments.begin()] * target_.subgroup_size != fragment->rows * fragment->columns;
    });
  });
}

std::unique_ptr<Memory> VulkanDevice::allocate(i64 bytes, MemoryKind kind) {
  return std::make_unique<Buffer>(context_, bytes, kind == MemoryKind::host ? Placement::host : Placement::device);
}

std::unique_ptr<Module> VulkanDevice::load(std::string_view binary, const ir::Function& function) {
  const Binary kernel = deserialize(binary);
  const CacheEntry entry{"pipeline", function.name, target_.name()};
  return std::make_unique<Pipeline>(context_, compile_through(disk_cache_, entry, context_, kernel), kernel,
                                    Payload(function));
}

std::unique_ptr<Queue> VulkanDevice::make_queue() {
  return std::make_unique<VulkanQueue>(context_, timeline_, queries_, zeros_);
}

}  // namespace kiln::vulkan
