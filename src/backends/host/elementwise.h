#pragma once

// What each elementwise primitive means, for every dtype.

#include "core/element.h"
#include "plan/kernel.h"

namespace weft::host {

/// For an instruction that has arguments, the last of which has this dtype.
ElementLoop loop_for(const plan::Instruction& instruction, DType dtype);

}  // namespace weft::host
