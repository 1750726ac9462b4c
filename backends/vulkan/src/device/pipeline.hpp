// A kernel as the driver has compiled it. What the driver makes of each is kept in Kiln's cache, for later processes.
#pragma once

#include "codegen/binary.hpp"
#include "device/context.hpp"

namespace kiln::vulkan {

struct Pipeline final : Module {
  Pipeline(const Context& context, const Binary& binary, const Payload& payload);

  /// Fills `payload_bytes` at `payload`.
  void write_payload(std::span<const std::byte> arguments, std::byte* payload) const;

  const Owned<VkPipeline> handle;
  const bool spills;
  const int payload_bytes;
  std::optional<Buffer> tables;
};

}  // namespace kiln::vulkan
