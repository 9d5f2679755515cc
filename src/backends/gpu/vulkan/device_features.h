#pragma once

#include <string_view>
#include <vector>

#include "backends/gpu/vulkan/api.h"

namespace weft::gpu::vulkan {

/// The features that kernels use, as far as a Vulkan 1.3 device has them.
class Features {
 public:
  explicit Features(VkPhysicalDevice device);
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  /// The names of those that are needed, and that the device does not have.
  const std::vector<std::string_view>& lacking() const { return lacking_; }
  bool has_f64() const { return used_.base.features.shaderFloat64 == VK_TRUE; }
  /// For VkDeviceCreateInfo::pNext.
  const VkPhysicalDeviceFeatures2* chain() const { return &used_.base; }

 private:
  struct Chain {
    VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
    VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                         &v13};
    VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                         &v12};
    VkPhysicalDeviceFeatures2 base{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
  };

  Chain used_;
  std::vector<std::string_view> lacking_;
};

}  // namespace weft::gpu::vulkan
