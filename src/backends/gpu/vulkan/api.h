#pragma once

// The Vulkan functions in use. They are looked up at run time and kept out of the global namespace,
// so that a program can bring its own Vulkan, or run where there is none.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <string_view>
#include <vector>

#define WEFT_VULKAN_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDevice)                       \
  X(vkEnumerateDeviceExtensionProperties) \
  X(vkEnumeratePhysicalDevices)           \
  X(vkGetDeviceProcAddr)                  \
  X(vkGetPhysicalDeviceFeatures2)         \
  X(vkGetPhysicalDeviceMemoryProperties)  \
  X(vkGetPhysicalDeviceProperties)        \
  X(vkGetPhysicalDeviceProperties2)       \
  X(vkGetPhysicalDeviceQueueFamilyProperties)

#define WEFT_VULKAN_DEVICE_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers)           \
  X(vkAllocateMemory)                   \
  X(vkBeginCommandBuffer)               \
  X(vkBindBufferMemory)                 \
  X(vkCmdBindPipeline)                  \
  X(vkCmdCopyBuffer)                    \
  X(vkCmdDispatch)                      \
  X(vkCmdPipelineBarrier)               \
  X(vkCmdPushConstants)                 \
  X(vkCmdResetQueryPool)                \
  X(vkCmdWriteTimestamp)                \
  X(vkCreateBuffer)                     \
  X(vkCreateCommandPool)                \
  X(vkCreateComputePipelines)           \
  X(vkCreatePipelineLayout)             \
  X(vkCreateQueryPool)                  \
  X(vkCreateSemaphore)                  \
  X(vkCreateShaderModule)               \
  X(vkDestroyBuffer)                    \
  X(vkDestroyPipeline)                  \
  X(vkDestroyQueryPool)                 \
  X(vkDestroyShaderModule)              \
  X(vkEndCommandBuffer)                 \
  X(vkFreeCommandBuffers)               \
  X(vkFreeMemory)                       \
  X(vkGetBufferDeviceAddress)           \
  X(vkGetBufferMemoryRequirements)      \
  X(vkGetDeviceQueue)                   \
  X(vkGetQueryPoolResults)              \
  X(vkGetSemaphoreCounterValue)         \
  X(vkMapMemory)                        \
  X(vkQueueSubmit)                      \
  X(vkWaitSemaphores)

#define WEFT_VULKAN_POINTER(name) PFN_##name name = nullptr;

namespace weft::gpu::vulkan {

struct InstanceFunctions {
  WEFT_VULKAN_INSTANCE_FUNCTIONS(WEFT_VULKAN_POINTER)
};

struct DeviceFunctions {
  WEFT_VULKAN_DEVICE_FUNCTIONS(WEFT_VULKAN_POINTER)
};

/// If the result is a failure, throws an Error that reads "where: could not `action`: cause".
void check(std::string_view where, VkResult result, std::string_view action);

/// Calls `fill(&count, items)` as Vulkan's enumerations ask: first for the count, then the items.
template <class Item, class Fill>
std::vector<Item> enumerate(const Fill& fill) {
  std::uint32_t count = 0;
  fill(&count, nullptr);
  std::vector<Item> items(count);
  if (count > 0) fill(&count, items.data());
  items.resize(count);
  return items;
}

}  // namespace weft::gpu::vulkan
