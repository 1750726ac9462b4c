// The plugin's entry. The code generator needs no driver; the loader is opened only when devices are asked for.

#include <fmt/ranges.h>
#include <unistd.h>

#include "codegen/generator.hpp"
#include "device/device.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln::vulkan {
namespace {

using Adapters = std::vector<std::unique_ptr<const Adapter>>;

/// The best come first.
Adapters find_usable_adapters() {
  const auto list = [](u32* count, VkPhysicalDevice* devices) {
    // The loader fails in this way when no driver has a device.
    const VkResult result = api().enumerate_physical_devices(api().instance, count, devices);
    if (result != VK_ERROR_INITIALIZATION_FAILED) check(result, "list the devices");
  };
  Adapters usable;
  std::vector<std::string> obstacles;
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>(list)) {
    auto adapter = std::make_unique<const Adapter>(handle);
    if (const auto obstacle = adapter->obstacle()) {
      obstacles.push_back(fmt::format("{} {}", adapter->info().description, *obstacle));
    } else {
      usable.push_back(std::move(adapter));
    }
  }
  if (usable.empty() && obstacles.empty()) fail(ErrorKind::unavailable, "no Vulkan driver has a device");
  if (usable.empty()) fail(ErrorKind::unavailable, "{}", fmt::join(obstacles, "; "));
  std::ranges::stable_sort(usable, {}, [](const auto& adapter) { return adapter->info().kind; });
  return usable;
}

const Adapters& adapters() {
  // A forked child has none of the driver's threads, and would wait for them for ever.
  static const pid_t owner = getpid();
  if (getpid() != owner) fail(ErrorKind::unavailable, "a forked child cannot use Vulkan once its parent has");
  static const Adapters& found = *new Adapters(find_usable_adapters());
  return found;
}

class VulkanBackend final : public Backend {
 public:
  std::string name() const override { return "vulkan"; }
  const CodeGenerator& code_generator() override { return generator_; }

  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> infos;
    for (const auto& adapter : adapters()) infos.push_back(adapter->info());
    return infos;
  }

  std::unique_ptr<Device> open(int index) override { return std::make_unique<VulkanDevice>(*adapters().at(index)); }

 private:
  SpirvGenerator generator_;
};

}  // namespace
}  // namespace kiln::vulkan

extern "C" [[gnu::visibility("default")]] kiln::Plugin kiln_plugin() {
  return {kiln::backend_abi_version, []() -> kiln::Backend* { return new kiln::vulkan::VulkanBackend; }};
}
