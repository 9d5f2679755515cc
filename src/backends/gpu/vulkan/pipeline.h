#pragma once

#include <memory>
#include <string>

#include "backends/gpu/driver.h"
#include "backends/gpu/vulkan/device.h"

namespace weft::gpu::vulkan {

/// Commands share the handle, so it is destroyed only once the queue has passed the last of them.
struct ComputePipeline final : Pipeline {
  ComputePipeline(const Device& device, const std::string& spirv);

  std::shared_ptr<VkPipeline_T> handle;
};

}  // namespace weft::gpu::vulkan
