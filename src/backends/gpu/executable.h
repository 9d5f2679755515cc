#pragma once

#include "backends/gpu/device.h"
#include "plan/backend.h"

namespace weft::gpu {

std::unique_ptr<plan::Executable> prepare(Device& device, const plan::Plan& plan);

}  // namespace weft::gpu
