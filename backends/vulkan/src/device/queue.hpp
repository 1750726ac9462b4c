// Kiln's queues, markers and command lists. Every queue of a device records into its one timeline, whose barriers
// follow from the memory that commands touch, so one queue never has to wait for another.
#pragma once

#include "device/timeline.hpp"

namespace kiln::vulkan {

/// Timestamp queries, lent out and reused. May be used from any thread.
class Queries {
 public:
  struct Query {
    VkQueryPool pool;
    u32 index;
    Serial written = 0;
  };

  Queries(const Context& context, Timeline& timeline) : context_(context), timeline_(timeline) {}

  /// Records a timestamp.
  Query take();
  /// Both must have been written.
  double seconds_between(const Query& start, const Query& end) const;
  void give_back(const Query& query);

 private:
  Query unused();

  const Context& context_;
  Timeline& timeline_;
  std::mutex mutex_;
  std::vector<Owned<VkQueryPool>> pools_;
  std::deque<Query> free_;  // those at the back may still be waiting to be written
};

class VulkanQueue final : public Queue {
 public:
  /// `zeros` holds a word of them.
  VulkanQueue(const Context& context, Timeline& timeline, Queries& queries, const Buffer& zeros)
      : context_(context), timeline_(timeline), queries_(queries), zeros_(zeros) {}

  void launch(const Dispatch& dispatch) override;
  void copy(const Region& from, const Region& to) override;
  void zero(const Region& region) override;

  std::unique_ptr<Marker> mark(Timing timing) override;
  void wait_for(Marker& marker) override;
  void synchronize() override { timeline_.wait(latest_); }

  std::unique_ptr<CommandList> make_command_list(std::span<const Dispatch> dispatches) override;
  void replay(CommandList& commands) override;

 private:
  const Context& context_;
  Timeline& timeline_;
  Queries& queries_;
  const Buffer& zeros_;
  Serial latest_ = 0;
};

}  // namespace kiln::vulkan
