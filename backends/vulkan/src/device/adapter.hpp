// A physical device: what it says it can do, read once, and what that makes of it as a Kiln target.
#pragma once

#include <optional>
#include <set>

#include "device/api.hpp"
#include "kiln/runtime/backend.hpp"

namespace kiln::vulkan {

class Adapter {
 public:
  explicit Adapter(VkPhysicalDevice handle);
  Adapter(const Adapter&) = delete;  // its structures point at one another
  Adapter& operator=(const Adapter&) = delete;

  VkPhysicalDevice handle() const { return handle_; }
  /// Why Kiln cannot use the device, or nothing if it can. The calls below `info` are for a device that it can use.
  std::optional<std::string> obstacle() const;
  DeviceInfo info() const;

  /// Lists every matrix shape that the device has, however it spreads their fragments over a subgroup.
  Target target() const;
  /// A device with one queue, of `queue_family`, and with all that `target` promises enabled.
  Owned<VkDevice> open() const;

  u32 queue_family() const { return queue_family_; }
  bool has_one_subgroup_size() const { return properties_13_.minSubgroupSize == properties_13_.maxSubgroupSize; }
  void require_subgroup_size(u32 size) const;
  i64 largest_allocation() const;
  double seconds_between(u64 first_timestamp, u64 second_timestamp) const;
  /// Equal for devices that can share compiled pipelines.
  std::string pipeline_cache_id() const;

 private:
  /// Links a structure into a chain, if the device has the extension that defines it.
  template <class Head, class Structure>
  void link(Head& head, Structure& structure, const char* extension = nullptr);
  void read_properties();
  void read_features();
  void choose_queue_family();

  bool is_lavapipe() const { return properties_12_.driverID == VK_DRIVER_ID_MESA_LLVMPIPE; }
  bool has_aliased_shared() const;
  std::string options() const;
  std::vector<MatrixShape> matrix_shapes() const;
  int cores() const;

  VkPhysicalDevice handle_;
  std::set<std::string, std::less<>> offered_extensions_;
  std::vector<const char*> extensions_;  // those that are used
  u32 queue_family_ = 0;
  u32 timestamp_bits_ = 0;

  // clang-format off
  VkPhysicalDeviceProperties2 properties_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties properties_11_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
  VkPhysicalDeviceVulkan12Properties properties_12_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties properties_13_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia_cores_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd_cores_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM arm_cores_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM};

  VkPhysicalDeviceFeatures2 features_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features features_11_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features features_12_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features features_13_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR shared_layout_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR reconvergence_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
  // clang-format on
};

}  // namespace kiln::vulkan
