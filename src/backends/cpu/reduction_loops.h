#pragma once

#include <cstdint>

#include "ir/primitives.h"

namespace weft::cpu {

/// Loops over adjacent elements, for one kind of reduction, one dtype and the current SIMD target.
struct ReductionLoops {
  /// totals[i] takes in values[i].
  void (*accumulate)(void* totals, const void* values, std::int64_t count);
  /// totals[i] becomes the reduction of row i.
  void (*reduce_rows)(void* totals, const void* values, std::int64_t rows, std::int64_t row_length);
};

/// The sum of the products of `count` adjacent f32 elements of each.
using DotLoop = float (*)(const float* a, const float* b, std::int64_t count);
DotLoop dot_loop();

/// For f32, f64, i32 and i64.
ReductionLoops reduction_loops(ir::Reduce::Kind kind, DType dtype);

}  // namespace weft::cpu
