#pragma once

// With WEFT_VULKAN_VALIDATION=1, what Khronos's validation layer objects to becomes an Error.

#include <string_view>

#include "backends/gpu/vulkan/api.h"

namespace weft::gpu::vulkan {

bool wants_validation();

/// Adds the layer, with its checks of synchronization, to an instance that has no other.
void request_validation(VkInstanceCreateInfo& info);
void collect_validation_messages(VkInstance instance, PFN_vkGetInstanceProcAddr find);

/// Throws an Error that quotes the first message since the last such Error, if there is one.
void report_validation_messages(std::string_view where);

}  // namespace weft::gpu::vulkan
