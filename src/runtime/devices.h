#pragma once

#include "plan/planner.h"

namespace weft::runtime {

const plan::Backend& default_backend();
/// The default one for null.
const plan::Backend& backend_of(ir::Device device);

/// Plans a function on the device of its nodes. Where those differ, it is cut into parts.
std::unique_ptr<plan::Executable> prepare(const ir::Function& function,
                                          const plan::Interface& interface);

}  // namespace weft::runtime
