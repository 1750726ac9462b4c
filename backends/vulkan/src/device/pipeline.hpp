// A kernel as the driver has compiled it. What the driver makes of each is kept in Kiln's cache, for later processes.
#pragma once

#include "codegen/binary.hpp"
#include "device/context.hpp"
#include "kiln/runtime/disk_cache.hpp"

namespace kiln::vulkan {

Owned<VkPipeline> compile(const Context& context, const Binary& binary, VkPipelineCache cache = nullptr);
/// Each kernel has a Vulkan pipeline cache to itself, so that it is read and written apart from the others.
Owned<VkPipeline> compile_through(const DiskCache& disk, const CacheEntry& entry, const Context& context,
                                  const Binary& binary);

struct Pipeline final : Module {
  Pipeline(const Context& context, Owned<VkPipeline> compiled, const Binary& binary, const Payload& payload);

  /// Fills `payload_bytes` at `payload`.
  void write_payload(std::span<const std::byte> arguments, std::byte* payload) const;

  const Owned<VkPipeline> handle;
  const bool spills;
  const int payload_bytes;
  std::optional<Buffer> tables;
};

}  // namespace kiln::vulkan
