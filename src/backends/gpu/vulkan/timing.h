#pragma once

#include <vector>

#include "backends/gpu/vulkan/queue.h"

namespace weft::gpu::vulkan {

/// Runs the dispatches one after another, waits, and returns the device's seconds for each.
std::vector<double> time_dispatches(const Device& device, Queue& queue,
                                    const std::vector<Dispatch>& dispatches);

}  // namespace weft::gpu::vulkan
