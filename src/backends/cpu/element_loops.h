#pragma once

// Elementwise loops for the current SIMD target. Each function gives null where it has none.

#include "plan/kernel.h"

namespace weft::cpu {

/// For an instruction whose last argument has this dtype.
ElementLoop arithmetic_loop(const plan::Instruction& instruction, DType dtype);

/// The same, for the elementary functions of f32 and f64. Rare lanes go to `exact`.
using GuardedLoop = void (*)(const void* const* arguments, void* result, std::int64_t count,
                             ElementLoop exact);
GuardedLoop elementary_loop(const plan::Instruction& instruction, DType dtype);

}  // namespace weft::cpu
