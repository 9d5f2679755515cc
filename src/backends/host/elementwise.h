#pragma once

// What each elementwise primitive means, for every dtype.

#include "core/element.h"
#include "plan/kernel.h"

namespace weft::host {

/// For an instruction that has arguments.
ElementLoop loop_for(const plan::Instruction& instruction, const plan::Program& program);

}  // namespace weft::host
