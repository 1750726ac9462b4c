// A Vulkan device, as the runtime sees it.
#pragma once

#include "device/queue.hpp"

namespace kiln::vulkan {

class VulkanDevice final : public Device, public DiskCacheUser {
 public:
  explicit VulkanDevice(const Adapter& adapter);

  const Target& target() const override { return target_; }
  std::unique_ptr<Memory> allocate(i64 bytes, MemoryKind kind) override;
  std::unique_ptr<Module> load(std::string_view binary, const ir::Function& function) override;
  std::unique_ptr<Queue> make_queue() override;
  void use_disk_cache(const DiskCache& cache) override { disk_cache_ = cache; }

 private:
  /// The IR gives each thread an equal share of a fragment, but some devices hold operands several times over.
  void drop_uneven_matrix_shapes();

  Target target_;
  DiskCache disk_cache_{{}, 0};  // off, until the runtime gives one
  const Context context_;
  const Buffer zeros_;
  Queries queries_;
  Timeline timeline_;  // destroyed first: it waits for the work that uses the rest
};

}  // namespace kiln::vulkan
