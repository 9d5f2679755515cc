#pragma once

// The GPUs as back ends. No library of theirs is opened until one is listed or named.

#include <weft/device.h>

#include <string_view>
#include <vector>

#include "plan/backend.h"

namespace weft::gpu {

std::vector<DeviceInfo> devices();
/// Opens the device. Null if the name is no GPU's; an Error that bears `where`, and says why, if it
/// is one that this machine lacks.
const plan::Backend* find_backend(std::string_view where, const std::string& name);
std::vector<const plan::Backend*> open_backends();

// What every GPU asks of the planner.
passes::Target target();
plan::Orders orders_for(const plan::Kernel& kernel);
bool wants_winograd(const plan::Kernel& conv);

}  // namespace weft::gpu
