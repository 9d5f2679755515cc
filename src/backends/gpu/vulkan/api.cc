#include "backends/gpu/vulkan/api.h"

#include "core/error.h"

namespace weft::gpu::vulkan {
namespace {

std::string_view cause_of(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "the device is out of memory";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "the driver failed to initialize";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost, as when a kernel faults or runs too long, or the GPU is reset";
    case VK_ERROR_MEMORY_MAP_FAILED:
      return "memory could not be mapped";
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "a layer that was asked for is not installed";
    case VK_ERROR_EXTENSION_NOT_PRESENT:
      return "an extension is missing";
    case VK_ERROR_FEATURE_NOT_PRESENT:
      return "a feature is missing";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "no compatible Vulkan driver is installed";
    case VK_ERROR_TOO_MANY_OBJECTS:
      return "the driver allows no more such objects";
    case VK_ERROR_INVALID_SHADER_NV:
      return "the driver refused the shader";
    default:
      return "the driver gave no reason";
  }
}

}  // namespace

void check(std::string_view where, VkResult result, std::string_view action) {
  if (result >= VK_SUCCESS) return;
  fail(where, "could not {}: {} (VkResult {})", action, cause_of(result), static_cast<int>(result));
}

}  // namespace weft::gpu::vulkan
