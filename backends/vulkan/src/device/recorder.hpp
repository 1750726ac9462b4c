// One command buffer, with the barriers that its commands need and the memory for arguments that cannot be pushed.
#pragma once

#include <deque>

#include "device/hazards.hpp"
#include "device/pipeline.hpp"

namespace kiln::vulkan {

class Recorder {
 public:
  /// A primary recorder's commands are submitted once; those of a secondary one can be replayed in a primary one.
  Recorder(const Context& context, VkCommandBufferLevel level);

  /// Forgets earlier commands, which must have run.
  void begin();
  /// Whatever is submitted later, and the host, will see all that the commands wrote.
  void end();
  VkCommandBuffer handle() const { return commands_; }

  void launch(const Dispatch& dispatch);
  void copy(const Region& from, const Region& to);
  /// The offset and the size are multiples of 4.
  void zero_words(const Region& region);
  /// Taken once every earlier command has finished.
  void write_timestamp(VkQueryPool pool, u32 query);
  void replay(const Recorder& secondary);

 private:
  void prepare_for(std::span<const Dispatch::Use> uses);
  void finish_earlier_commands();
  void barrier(VkPipelineStageFlags2 more_stages = 0, VkAccessFlags2 more_accesses = 0);
  void push(const void* bytes, int count);
  Address spill(const Pipeline& pipeline, std::span<const std::byte> arguments);

  const Context& context_;
  const bool is_primary_;
  const Owned<VkCommandPool> pool_;
  VkCommandBuffer commands_ = nullptr;
  VkPipeline bound_ = nullptr;
  Hazards hazards_;
  std::deque<Buffer> spill_blocks_;  // the last is being filled
  i64 spilled_bytes_ = 0;
};

}  // namespace kiln::vulkan
