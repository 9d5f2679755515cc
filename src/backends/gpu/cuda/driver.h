#pragma once

#include <cuda.h>

#include <memory>
#include <string>

#include "backends/gpu/driver.h"

namespace weft::gpu::cuda {

std::unique_ptr<Driver> open_driver(std::string name, CUdevice device);

}  // namespace weft::gpu::cuda
