// The Vulkan loader, opened at run time; the process's one instance; and the functions that the backend calls.
//
//   check(api().end_command_buffer(commands), "record commands");
#pragma once

#include <vulkan/vulkan_core.h>

#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/ir/dtype.hpp"

namespace kiln::vulkan {

class Api {
  /// Converts to a pointer to any function.
  struct Entry {
    PFN_vkVoidFunction function;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(function);
    }
  };
  static PFN_vkGetInstanceProcAddr open_loader();
  VkInstance create_instance() const;
  Entry find(const char* name) const { return {get_instance_proc_addr(instance, name)}; }

 public:
  Api();

  // clang-format off
  PFN_vkGetInstanceProcAddr get_instance_proc_addr = open_loader();
  VkInstance instance = create_instance();

  PFN_vkEnumeratePhysicalDevices           enumerate_physical_devices = find("vkEnumeratePhysicalDevices");
  PFN_vkEnumerateDeviceExtensionProperties enumerate_extensions       = find("vkEnumerateDeviceExtensionProperties");
  PFN_vkGetPhysicalDeviceFeatures2         get_features               = find("vkGetPhysicalDeviceFeatures2");
  PFN_vkGetPhysicalDeviceProperties2       get_properties             = find("vkGetPhysicalDeviceProperties2");
  PFN_vkGetPhysicalDeviceMemoryProperties  get_memory_properties      = find("vkGetPhysicalDeviceMemoryProperties");
  PFN_vkGetPhysicalDeviceQueueFamilyProperties get_queue_families     = find("vkGetPhysicalDeviceQueueFamilyProperties");
  PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR get_matrix_shapes = find("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");

  PFN_vkCreateDevice             create_device           = find("vkCreateDevice");
  PFN_vkDestroyDevice            destroy_device          = find("vkDestroyDevice");
  PFN_vkGetDeviceProcAddr        get_device_proc_addr    = find("vkGetDeviceProcAddr");
  PFN_vkGetDeviceQueue           get_queue               = find("vkGetDeviceQueue");
  PFN_vkGetBufferDeviceAddress   get_buffer_address      = find("vkGetBufferDeviceAddress");

  PFN_vkCreateShaderModule       create_shader_module    = find("vkCreateShaderModule");
  PFN_vkDestroyShaderModule      destroy_shader_module   = find("vkDestroyShaderModule");
  PFN_vkCreatePipelineLayout     create_pipeline_layout  = find("vkCreatePipelineLayout");
  PFN_vkDestroyPipelineLayout    destroy_pipeline_layout = find("vkDestroyPipelineLayout");
  PFN_vkCreatePipelineCache      create_pipeline_cache   = find("vkCreatePipelineCache");
  PFN_vkDestroyPipelineCache     destroy_pipeline_cache  = find("vkDestroyPipelineCache");
  PFN_vkGetPipelineCacheData     get_pipeline_cache_data = find("vkGetPipelineCacheData");
  PFN_vkCreateComputePipelines   create_pipelines        = find("vkCreateComputePipelines");
  PFN_vkDestroyPipeline          destroy_pipeline        = find("vkDestroyPipeline");

  PFN_vkCreateCommandPool        create_command_pool     = find("vkCreateCommandPool");
  PFN_vkDestroyCommandPool       destroy_command_pool    = find("vkDestroyCommandPool");
  PFN_vkResetCommandPool         reset_command_pool      = find("vkResetCommandPool");
  PFN_vkAllocateCommandBuffers   allocate_commands       = find("vkAllocateCommandBuffers");
  PFN_vkBeginCommandBuffer       begin_command_buffer    = find("vkBeginCommandBuffer");
  PFN_vkEndCommandBuffer         end_command_buffer      = find("vkEndCommandBuffer");
  PFN_vkCmdBindPipeline          cmd_bind_pipeline       = find("vkCmdBindPipeline");
  PFN_vkCmdPushConstants         cmd_push_constants      = find("vkCmdPushConstants");
  PFN_vkCmdDispatch              cmd_dispatch            = find("vkCmdDispatch");
  PFN_vkCmdCopyBuffer            cmd_copy_buffer         = find("vkCmdCopyBuffer");
  PFN_vkCmdFillBuffer            cmd_fill_buffer         = find("vkCmdFillBuffer");
  PFN_vkCmdPipelineBarrier2      cmd_pipeline_barrier    = find("vkCmdPipelineBarrier2");
  PFN_vkCmdWriteTimestamp2       cmd_write_timestamp     = find("vkCmdWriteTimestamp2");
  PFN_vkCmdExecuteCommands       cmd_execute_commands    = find("vkCmdExecuteCommands");

  PFN_vkQueueSubmit2             queue_submit            = find("vkQueueSubmit2");
  PFN_vkQueueWaitIdle            queue_wait_idle         = find("vkQueueWaitIdle");
  PFN_vkCreateSemaphore          create_semaphore        = find("vkCreateSemaphore");
  PFN_vkDestroySemaphore         destroy_semaphore       = find("vkDestroySemaphore");
  PFN_vkGetSemaphoreCounterValue get_semaphore_value     = find("vkGetSemaphoreCounterValue");
  PFN_vkWaitSemaphores           wait_semaphores         = find("vkWaitSemaphores");
  PFN_vkCreateQueryPool          create_query_pool       = find("vkCreateQueryPool");
  PFN_vkDestroyQueryPool         destroy_query_pool      = find("vkDestroyQueryPool");
  PFN_vkResetQueryPool           reset_query_pool        = find("vkResetQueryPool");
  PFN_vkGetQueryPoolResults      get_query_results       = find("vkGetQueryPoolResults");
  // clang-format on
};

/// Throws `ErrorKind::unavailable` if there is no loader or no driver.
const Api& api();

/// Throws unless the result is a success. `action` completes "Vulkan could not ...".
void check(VkResult result, std::string_view action);

/// What a call of the form `list(&count, items)` lists.
template <class T, class Count = u32, class List>
std::vector<T> enumerate(List&& list, const T& blank = {}) {
  Count count = 0;
  list(&count, nullptr);
  std::vector<T> items(count, blank);
  list(&count, items.data());
  items.resize(count);
  return items;
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

template <class Handle>
Owned<Handle> own(VkDevice device, Handle handle, void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*)) {
  return {handle, [=](Handle owned) { destroy(device, owned, nullptr); }};
}

template <class Handle, class Info>
Owned<Handle> create(VkDevice device, VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                     void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const std::type_identity_t<Info>& info, std::string_view action) {
  Handle handle = nullptr;
  check(make(device, &info, nullptr, &handle), action);
  return own(device, handle, destroy);
}

}  // namespace kiln::vulkan
