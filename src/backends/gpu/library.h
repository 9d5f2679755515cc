#pragma once

#include <optional>

#include "backends/gpu/script.h"

namespace weft::gpu {

/// The call, if the kernel is a product that a vendor's library does better. What the library
/// cannot do of the epilogue is added to the routine, to run after the call.
std::optional<Action> give_to_library(const plan::Kernel& kernel, Routine& routine, Driver& driver);

}  // namespace weft::gpu
