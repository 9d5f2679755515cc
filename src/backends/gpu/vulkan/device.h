#pragma once

#include <string>
#include <string_view>

#include "backends/gpu/vulkan/adapter.h"
#include "backends/gpu/vulkan/api.h"

namespace weft::gpu::vulkan {

/// An open device and its functions. It stays open until the process ends.
struct Device : DeviceFunctions {
  Device(std::string device_name, Adapter device_adapter);

  void check(VkResult result, std::string_view action) const {
    vulkan::check(name, result, action);
  }

  std::string name;
  Adapter adapter;
  VkDevice handle = VK_NULL_HANDLE;
  /// That of every kernel: no descriptors, and the address of its arguments as a push constant.
  VkPipelineLayout layout = VK_NULL_HANDLE;
};

}  // namespace weft::gpu::vulkan
