#include "device/adapter.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <thread>

#include "codegen/generator.hpp"
#include "codegen/options.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln::vulkan {
namespace {

constexpr u32 largest_subgroup = 64;

/// Adds to `words` one option for each float width that can have a mode.
void add_float_mode(std::vector<std::string>& words, std::string_view mode, std::array<VkBool32, 3> supported,
                    VkShaderFloatControlsIndependence independence) {
  auto& [bits_16, bits_32, bits_64] = supported;
  if (independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) bits_16 = bits_64 = bits_16 & bits_64;
  if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) supported.fill(bits_16 & bits_32);
  for (int i = 0; i < 3; ++i) {
    if (supported[i] != 0) words.push_back(fmt::format("{}{}", mode, 16 << i));
  }
}

DeviceKind kind_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return DeviceKind::discrete_gpu;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return DeviceKind::integrated_gpu;
    default: return DeviceKind::emulated;
  }
}

}  // namespace

Adapter::Adapter(VkPhysicalDevice handle) : handle_(handle) {
  api().get_properties(handle_, &properties_);
  if (properties_.properties.apiVersion < VK_API_VERSION_1_3) return;

  const auto list = [&](u32* count, VkExtensionProperties* extensions) {
    check(api().enumerate_extensions(handle_, nullptr, count, extensions), "list a device's extensions");
  };
  for (const auto& extension : enumerate<VkExtensionProperties>(list)) {
    offered_extensions_.emplace(extension.extensionName);
  }
  read_properties();
  read_features();
  choose_queue_family();
}

template <class Head, class Structure>
void Adapter::link(Head& head, Structure& structure, const char* extension) {
  if (extension != nullptr) {
    if (!offered_extensions_.contains(extension)) return;
    extensions_.push_back(extension);
  }
  structure.pNext = std::exchange(head.pNext, &structure);
}

void Adapter::read_properties() {
  link(properties_, properties_11_);
  link(properties_, properties_12_);
  link(properties_, properties_13_);
  link(properties_, nvidia_cores_, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME);
  link(properties_, amd_cores_, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME);
  link(properties_, arm_cores_, VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME);
  api().get_properties(handle_, &properties_);
  extensions_.clear();  // these were only asked, and need not be enabled
}

void Adapter::read_features() {
  link(features_, features_11_);
  link(features_, features_12_);
  link(features_, features_13_);
  link(features_, shared_layout_, VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME);
  link(features_, float_atomics_, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME);
  link(features_, reconvergence_, VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME);
  link(features_, matrices_, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  link(features_, bfloat16_, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  api().get_features(handle_, &features_);

  // The chain is what `open` enables. Robust access and the like cost time, so only what kernels use stays in it.
  const VkPhysicalDeviceFeatures& has = features_.features;
  features_.features = {
      .shaderFloat64 = has.shaderFloat64, .shaderInt64 = has.shaderInt64, .shaderInt16 = has.shaderInt16};
  features_11_ = {.sType = features_11_.sType,
                  .pNext = features_11_.pNext,
                  .storageBuffer16BitAccess = features_11_.storageBuffer16BitAccess};
  features_12_ = {.sType = features_12_.sType,
                  .pNext = features_12_.pNext,
                  .storageBuffer8BitAccess = features_12_.storageBuffer8BitAccess,
                  .shaderBufferInt64Atomics = features_12_.shaderBufferInt64Atomics,
                  .shaderSharedInt64Atomics = features_12_.shaderSharedInt64Atomics,
                  .shaderFloat16 = features_12_.shaderFloat16,
                  .shaderInt8 = features_12_.shaderInt8,
                  // Vulkan 1.3 guarantees the rest.
                  .shaderSubgroupExtendedTypes = VK_TRUE,
                  .hostQueryReset = VK_TRUE,
                  .timelineSemaphore = VK_TRUE,
                  .bufferDeviceAddress = VK_TRUE,
                  .vulkanMemoryModel = VK_TRUE,
                  .vulkanMemoryModelDeviceScope = VK_TRUE};
  features_13_ = {.sType = features_13_.sType,
                  .pNext = features_13_.pNext,
                  .subgroupSizeControl = VK_TRUE,
                  .computeFullSubgroups = VK_TRUE,
                  .synchronization2 = VK_TRUE,
                  .maintenance4 = VK_TRUE};
  matrices_.cooperativeMatrixRobustBufferAccess = VK_FALSE;
}

/// One that cannot draw is best: long kernels there do not hold up the display.
void Adapter::choose_queue_family() {
  const auto families = enumerate<VkQueueFamilyProperties>(
      [&](u32* count, VkQueueFamilyProperties* items) { api().get_queue_families(handle_, count, items); });
  for (u32 i = 0; i < families.size(); ++i) {
    const VkQueueFlags flags = families[i].queueFlags;
    if ((flags & VK_QUEUE_COMPUTE_BIT) == 0 || families[i].timestampValidBits == 0) continue;
    queue_family_ = i;
    timestamp_bits_ = families[i].timestampValidBits;
    if ((flags & VK_QUEUE_GRAPHICS_BIT) == 0) return;
  }
}

std::optional<std::string> Adapter::obstacle() const {
  const VkPhysicalDeviceProperties& device = properties_.properties;
  if (device.apiVersion < VK_API_VERSION_1_3) {
    return fmt::format("has Vulkan 1.{}, not 1.3", VK_API_VERSION_MINOR(device.apiVersion));
  }
  if (is_lavapipe() && VK_API_VERSION_MAJOR(device.driverVersion) < 26) {
    return "is older than Mesa 26, and may leave a loop after 65,535 rounds";
  }

  constexpr VkSubgroupFeatureFlags subgroup_ops = VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const bool can_fix_subgroups =
      has_one_subgroup_size() || (properties_13_.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  const auto needs = std::to_array<std::pair<bool, std::string_view>>({
      {features_.features.shaderInt64, "shaderInt64"},
      {properties_12_.shaderRoundingModeRTEFloat32, "shaderRoundingModeRTEFloat32"},
      {properties_12_.shaderSignedZeroInfNanPreserveFloat32, "shaderSignedZeroInfNanPreserveFloat32"},
      {(properties_11_.subgroupSupportedOperations & subgroup_ops) == subgroup_ops, "subgroup ballots and shuffles"},
      {can_fix_subgroups && properties_13_.minSubgroupSize <= largest_subgroup, "a fixed subgroup size of at most 64"},
      {timestamp_bits_ != 0, "a compute queue with timestamps"},
  });
  for (const auto& [is_met, need] : needs) {
    if (!is_met) return fmt::format("lacks {}", need);
  }
  return std::nullopt;
}

DeviceInfo Adapter::info() const {
  VkPhysicalDeviceMemoryProperties memory{};
  api().get_memory_properties(handle_, &memory);
  VkDeviceSize bytes = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) bytes = std::max(bytes, heap.size);
  }
  return {properties_.properties.deviceName, kind_of(properties_.properties.deviceType), static_cast<i64>(bytes)};
}

bool Adapter::has_aliased_shared() const {
  return shared_layout_.workgroupMemoryExplicitLayout8BitAccess && features_12_.shaderInt8 &&
         shared_layout_.workgroupMemoryExplicitLayout16BitAccess && features_.features.shaderInt16;
}

std::string Adapter::options() const {
  const VkPhysicalDeviceVulkan12Properties& floats = properties_12_;
  std::vector<std::string> words;
  if (properties_.properties.limits.maxPushConstantsSize >= 256) words.emplace_back(option::push_256);
  if (is_lavapipe()) words.emplace_back(option::lavapipe);
  if (properties_12_.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY) words.emplace_back(option::nvidia);
  if (has_aliased_shared()) words.emplace_back(option::aliased_shared);
  if (reconvergence_.shaderMaximalReconvergence) words.emplace_back(option::reconvergence);
  add_float_mode(
      words, option::nearest,
      {floats.shaderRoundingModeRTEFloat16, floats.shaderRoundingModeRTEFloat32, floats.shaderRoundingModeRTEFloat64},
      floats.roundingModeIndependence);
  add_float_mode(words, option::specials,
                 {floats.shaderSignedZeroInfNanPreserveFloat16, floats.shaderSignedZeroInfNanPreserveFloat32,
                  floats.shaderSignedZeroInfNanPreserveFloat64},
                 VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL);
  add_float_mode(
      words, option::subnormals,
      {floats.shaderDenormPreserveFloat16, floats.shaderDenormPreserveFloat32, floats.shaderDenormPreserveFloat64},
      floats.denormBehaviorIndependence);
  return fmt::to_string(fmt::join(words, " "));
}

std::vector<MatrixShape> Adapter::matrix_shapes() const {
  if (!matrices_.cooperativeMatrix) return {};
  struct Product {
    VkComponentTypeKHR input, sum;
    DType input_dtype, sum_dtype;
    VkBool32 has_types;
  };
  const auto products = std::to_array<Product>({
      {VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR, DType::f16, DType::f32,
       features_12_.shaderFloat16},
      {VK_COMPONENT_TYPE_BFLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR, DType::bf16, DType::f32,
       bfloat16_.shaderBFloat16CooperativeMatrix},
      {VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR, DType::i8, DType::i32, features_12_.shaderInt8},
      {VK_COMPONENT_TYPE_UINT8_KHR, VK_COMPONENT_TYPE_UINT32_KHR, DType::u8, DType::i32, features_12_.shaderInt8},
  });
  const auto listed = enumerate<VkCooperativeMatrixPropertiesKHR>(
      [&](u32* count, VkCooperativeMatrixPropertiesKHR* items) {
        check(api().get_matrix_shapes(handle_, count, items), "list a device's matrix shapes");
      },
      {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR, .scope = VK_SCOPE_SUBGROUP_KHR});

  std::vector<MatrixShape> shapes;
  for (const Product& product : products) {
    for (const VkCooperativeMatrixPropertiesKHR& shape : listed) {
      const bool has_types = product.has_types && shape.AType == product.input && shape.BType == product.input &&
                             shape.CType == product.sum && shape.ResultType == product.sum;
      if (!has_types || shape.scope != VK_SCOPE_SUBGROUP_KHR || shape.saturatingAccumulation) continue;
      shapes.push_back({static_cast<int>(shape.MSize), static_cast<int>(shape.NSize), static_cast<int>(shape.KSize),
                        product.input_dtype, product.sum_dtype});
    }
  }
  return shapes;
}

int Adapter::cores() const {
  if (properties_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) {
    return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
  }
  const u32 reported = nvidia_cores_.shaderSMCount + amd_cores_.activeComputeUnitCount + arm_cores_.shaderCoreCount;
  return reported != 0 ? static_cast<int>(reported) : minimal_target().cores;
}

Target Adapter::target() const {
  const VkPhysicalDeviceLimits& limits = properties_.properties.limits;
  const u32 subgroup_size = std::clamp(properties_11_.subgroupSize, properties_13_.minSubgroupSize,
                                       std::min(properties_13_.maxSubgroupSize, largest_subgroup));
  u64 group_size = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  if (!has_one_subgroup_size()) {
    group_size = std::min(group_size, u64{properties_13_.maxComputeWorkgroupSubgroups} * subgroup_size);
  }

  Target target = minimal_target();
  target.architecture = "device";
  target.options = options();
  target.matrix_shapes = matrix_shapes();
  target.cores = cores();
  target.subgroup_size = static_cast<int>(subgroup_size);
  target.max_group_size = static_cast<int>(group_size);
  std::ranges::copy(limits.maxComputeWorkGroupCount, target.max_groups.begin());
  target.shared_bytes = limits.maxComputeSharedMemorySize;

  const auto is_exact = [&](int bits) {
    return has_option(target, option::nearest, bits) && has_option(target, option::specials, bits);
  };
  const auto keeps_subnormals = [&](int bits) { return has_option(target, option::subnormals, bits); };
  Features& features = target.features;
  features.set(Feature::f64, features_.features.shaderFloat64 && is_exact(64));
  features.set(Feature::storage_8bit, features_12_.storageBuffer8BitAccess);
  features.set(Feature::storage_16bit, features_11_.storageBuffer16BitAccess);
  features.set(Feature::f16_casts, features_12_.shaderFloat16 && is_exact(16) && keeps_subnormals(16));
  features.set(Feature::subnormal_casts, keeps_subnormals(32) && keeps_subnormals(64));
  if (has_aliased_shared()) {  // a feature covers atomics in shared memory too, where only words are otherwise reached
    features.set(Feature::atomics_64bit,
                 features_12_.shaderBufferInt64Atomics && features_12_.shaderSharedInt64Atomics);
    features.set(Feature::f32_atomic_add,
                 float_atomics_.shaderBufferFloat32AtomicAdd && float_atomics_.shaderSharedFloat32AtomicAdd);
    features.set(Feature::f64_atomic_add,
                 float_atomics_.shaderBufferFloat64AtomicAdd && float_atomics_.shaderSharedFloat64AtomicAdd);
  }
  return target;
}

Owned<VkDevice> Adapter::open() const {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = queue_family_,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features_,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<u32>(extensions_.size()),
                                .ppEnabledExtensionNames = extensions_.data()};
  VkDevice device = nullptr;
  check(api().create_device(handle_, &info, nullptr, &device), "open the device");
  return {device, [](VkDevice opened) { api().destroy_device(opened, nullptr); }};
}

void Adapter::require_subgroup_size(u32 size) const {
  const u32 least = properties_13_.minSubgroupSize, most = properties_13_.maxSubgroupSize;
  if (size >= least && size <= most) return;
  fail(ErrorKind::unsupported, "the kernel needs subgroups of {} threads, and {} has those of {} to {}", size,
       info().description, least, most);
}

i64 Adapter::largest_allocation() const {
  const auto memory = static_cast<VkDeviceSize>(info().memory_bytes);
  return static_cast<i64>(std::min({properties_11_.maxMemoryAllocationSize, properties_13_.maxBufferSize, memory}));
}

double Adapter::seconds_between(u64 first_timestamp, u64 second_timestamp) const {
  const u32 unused = 64 - timestamp_bits_;
  const i64 ticks = static_cast<i64>((second_timestamp - first_timestamp) << unused) >> unused;
  return static_cast<double>(ticks) * properties_.properties.limits.timestampPeriod * 1e-9;
}

std::string Adapter::pipeline_cache_id() const {
  const VkPhysicalDeviceProperties& device = properties_.properties;
  return fmt::format("{:x} {:x} {:x} {:02x}", device.vendorID, device.deviceID, device.driverVersion,
                     fmt::join(device.pipelineCacheUUID, ""));
}

}  // namespace kiln::vulkan
