#pragma once

// What this machine can do at most, on as many threads as weft uses. Each takes about `seconds`.

namespace bench {

/// f32 multiply-adds that touch no memory.
double peak_gflops(double seconds);
/// Reads from far more memory than any cache holds.
double memory_gb_per_second(double seconds);

}  // namespace bench
