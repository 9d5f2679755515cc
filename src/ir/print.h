#pragma once

#include <string>

#include "ir/function.h"

namespace weft::ir {

/// One line for each node: `%3: f32[2, 4] = add(%1, %2)`, then any settings.
std::string to_string(const Function& function);

}  // namespace weft::ir
