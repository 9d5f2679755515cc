#pragma once

// The oracle: naive loops for every dtype, short enough to check by eye.

#include "backends/host/executor.h"
#include "plan/backend.h"

namespace weft::reference {

const plan::Backend& backend();

/// Any kernel but a fused operation or a product with an epilogue, with any strides.
host::Runnable prepare_kernel(const plan::Kernel& kernel);

}  // namespace weft::reference
