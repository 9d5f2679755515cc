#pragma once

// The products of narrow operands, and of a few rows, leave their sums in the first-level cache for
// one shared epilogue. That keeps their many kernels small.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/finish.h"

namespace weft::cpu {

struct StoredSums {
  static constexpr int kMostRows = 6;

  /// f32 or i32. Each row has whole vectors.
  const void* first;
  std::int64_t pitch, rows, columns;
  bool are_integers = false;
  /// If not null, each sum is too large by its row's total times its column's zero point.
  const std::int32_t *row_totals = nullptr, *zeros = nullptr;
};

/// Writes them into these rows of c, or adds them, through all of `finish` but its curve.
using FinishSums = void (*)(const StoredSums& sums, const Finish& finish, std::byte* c,
                            const std::int64_t* c_rows, bool adds_c);
FinishSums finish_sums();

}  // namespace weft::cpu
