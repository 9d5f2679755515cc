#pragma once

#include "backends/gpu/vulkan/api.h"

namespace weft::gpu::vulkan {

struct Instance : InstanceFunctions {
  VkInstance handle = VK_NULL_HANDLE;
};

/// The library's one instance, made at the first call. If there can be none, an Error says why.
const Instance& instance();

}  // namespace weft::gpu::vulkan
