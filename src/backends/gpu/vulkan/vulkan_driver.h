#pragma once

#include <memory>
#include <string>

#include "backends/gpu/driver.h"
#include "backends/gpu/vulkan/adapter.h"

namespace weft::gpu::vulkan {

/// The adapter must lack nothing. The driver must last until the process ends.
std::unique_ptr<Driver> open_driver(const std::string& name, const Adapter& adapter);

}  // namespace weft::gpu::vulkan
