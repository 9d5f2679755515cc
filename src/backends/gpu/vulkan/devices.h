#pragma once

#include <vector>

#include "backends/gpu/driver.h"

namespace weft::gpu::vulkan {

/// If there are none, it throws an Error that says why.
std::vector<FoundDevice> find_devices();

}  // namespace weft::gpu::vulkan
