#pragma once

// The kernels that are the same for every back end on the host. Their operands are row-major.

#include "backends/host/executor.h"

namespace weft::host {

Runnable prepare_check(const plan::Kernel& kernel);
Runnable prepare_callback(const plan::Kernel& kernel);

/// A Loop kernel. Its operands are the kernel's inputs and then its outputs.
std::unique_ptr<plan::Executable> prepare_loop(const plan::Kernel& kernel,
                                               std::unique_ptr<plan::Executable> body);

}  // namespace weft::host
