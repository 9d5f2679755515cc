#pragma once

#include <vector>

#include "backends/gpu/driver.h"

namespace weft::gpu::cuda {

/// If there are none, it throws an Error that says why.
std::vector<FoundDevice> find_devices();

}  // namespace weft::gpu::cuda
