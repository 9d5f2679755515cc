#include "backends/gpu/codegen/tiling.h"

#include <algorithm>
#include <cmath>

namespace weft::gpu {
namespace {

/// From tiles for large square products to ones for a few long dot products.
constexpr std::array<Tiling, 24> kShapes{{
    {128, 128, 16, 8, 8, 1, 2, 1}, {128, 64, 32, 8, 8, 2, 2, 1},  {128, 64, 16, 8, 8, 1, 2, 1},
    {64, 128, 16, 8, 8, 1, 2, 1},  {64, 64, 32, 8, 8, 4, 2, 1},   {64, 64, 32, 8, 8, 2, 2, 1},
    {64, 64, 32, 8, 4, 2, 2, 1},   {64, 64, 16, 8, 8, 1, 2, 1},   {64, 64, 16, 8, 4, 1, 2, 1},
    {128, 16, 16, 4, 4, 1, 2, 1},  {64, 32, 32, 8, 4, 4, 2, 1},   {64, 32, 32, 8, 4, 2, 2, 1},
    {64, 32, 16, 4, 4, 1, 2, 1},   {128, 8, 16, 4, 4, 2, 2, 1},   {32, 32, 64, 4, 4, 8, 2, 1},
    {32, 32, 64, 4, 4, 4, 2, 1},   {32, 32, 32, 4, 4, 2, 2, 1},   {32, 16, 64, 4, 4, 8, 2, 1},
    {16, 32, 64, 4, 4, 8, 2, 1},   {16, 16, 128, 4, 4, 16, 2, 1}, {16, 16, 64, 4, 4, 8, 2, 1},
    {16, 16, 16, 4, 4, 4, 2, 1},   {8, 32, 64, 4, 4, 16, 2, 1},   {16, 8, 128, 4, 4, 32, 2, 1},
}};

// Estimates for one processor of an H100. None has been fitted to measurements.
constexpr double kCyclesInAMicrosecond = 1750, kMultiplyAddsInACycle = 128, kResultsInACycle = 16;
constexpr double kCyclesToFetchAnElement = 0.15, kCyclesOfLatency = 700;
constexpr double kLaunchMicroseconds = 2.5, kPartsInAMicrosecond = 375'000;

double estimated_microseconds(const Tiling& tiling, const Contraction& product,
                              const Capabilities& device) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const int64_t rows = count_of(product.rows), columns = count_of(product.columns),
                batch = count_of(product.batch);
  const int64_t groups =
      batch * ceil_div(rows, tiling.rows) * ceil_div(columns, tiling.columns) * tiling.parts;
  const double steps =
      real(ceil_div(ceil_div(count_of(product.depth), tiling.depth), tiling.parts));
  // A thread with a smaller tile reads shared memory more often for each multiply-add.
  const double overhead = 0.6 + (2.0 / tiling.thread_rows) + (2.0 / tiling.thread_columns);
  const double cycles =
      tiling.depth * ((tiling.rows * tiling.columns * overhead / kMultiplyAddsInACycle) +
                      ((tiling.rows + tiling.columns) * kCyclesToFetchAnElement));
  // The groups on one processor hide each other's waits for memory.
  const double each = real(ceil_div(groups, device.processors));
  const double step = std::max(each * cycles, kCyclesOfLatency + (cycles / 2));
  const double ending =
      each * tiling.rows * tiling.columns * (tiling.slices + 3) / kResultsInACycle;
  const double adding =
      tiling.parts > 1 ? kLaunchMicroseconds +
                             (real(batch * rows * columns * tiling.parts) / kPartsInAMicrosecond)
                       : 0;
  return (((steps * step) + ending) / kCyclesInAMicrosecond) + adding;
}

}  // namespace

Tiling choose_tiling(const Routine& routine, const Contraction& product) {
  const Capabilities& device = routine.device;
  const auto fits = [&](const Tiling& tiling) {
    const int vectors = tiling.vectors_for(tiling.rows, product.a.runs_along_depth()) +
                        tiling.vectors_for(tiling.columns, product.b.runs_along_depth());
    return vectors * tiling.buffers * 4 * bytes_of(held_as(product.dtype())) <=
               device.shared_bytes &&
           tiling.threads() <= device.most_threads && tiling.threads() >= device.subgroup;
  };
  std::vector<Tiling> choices;
  for (Tiling tiling : kShapes) {
    if (!fits(tiling)) tiling.buffers = 1;
    if (!fits(tiling)) continue;
    const int64_t steps = ceil_div(count_of(product.depth), tiling.depth);
    for (int64_t parts = 1; parts <= std::min<int64_t>(steps, 4 * device.processors);
         parts += 1 + (parts / 8)) {
      tiling.parts = ceil_div(steps, ceil_div(steps, parts));
      choices.push_back(tiling);
    }
  }
  return std::ranges::min(choices, {}, [&](const Tiling& tiling) {
    return estimated_microseconds(tiling, product, device);
  });
}

}  // namespace weft::gpu
