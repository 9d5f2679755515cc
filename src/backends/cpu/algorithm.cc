#include <weft/device.h>

#include "backends/cpu/gemm_tiles.h"
#include "backends/cpu/kernels.h"

namespace weft::cpu {
namespace {

/// A 3 x 3 convolution's time, in multiply-adds, with Winograd's tiles of this side; 1 is direct.
int64_t estimated_cost(const Extents& y, int64_t channels, int64_t tile) {
  // Reading a weight takes as long as this many uses of it, from the last cache and from memory.
  constexpr int64_t kFromCache = 5, kFromMemory = 12, kMostWeightsInCache = 1 << 18;
  constexpr int64_t kToTransform = 8;
  const int64_t taps = (tile + 2) * (tile + 2), weights = taps * channels * y[1];
  const int64_t tiles = y[0] * ceil_div(y[2], tile) * ceil_div(y[3], tile);
  return (weights * std::max(tiles, weights <= kMostWeightsInCache ? kFromCache : kFromMemory)) +
         (tile > 1 ? kToTransform * tiles * taps * (channels + y[1]) : 0);
}

}  // namespace

// Steady f32 weights are packed into panels, unless the filters are too few to fill a vector.
// A 3 x 3 convolution takes the tile with the least
// cost: larger ones multiply less, but have more weights to read and waste more at the edges.
plan::Packing choose_packing(const Kernel& product) {
  constexpr int64_t kFewestChannels = 8;
  const plan::View& weights = product.inputs[1];
  const auto* conv = std::get_if<ir::Conv>(&product.op);
  const bool is_plain = conv != nullptr ? conv->role == ir::Conv::forward && conv->groups == 1
                                        : weights.layout.rank() == 2;
  if (weights.dtype != DType::f32 || !is_plain) return {};
  if (conv != nullptr && suits_planar_conv(product)) return {.is_planar = true};
  const GemmTiles& tiles = gemm_tiles(DType::f32, false);
  const int64_t panel = tiles.panel_width_for(weights.shape()[conv != nullptr ? 0 : 1]);
  if (!allows_winograd() || !plan::suits_winograd(product) || weights.shape()[1] < kFewestChannels)
    return {panel};
  const int64_t tile = std::ranges::min({1, 2, 3, 4}, {}, [&](int side) {
    return estimated_cost(conv->shape.sizes(), weights.shape()[1], side);
  });
  if (tile == 1) return {panel};
  // A small image is shared among threads by its filters, so there must be several panels.
  return {std::min(panel, round_up(ceil_div(weights.shape()[0], 2), 2 * tiles.lanes)), tile};
}

}  // namespace weft::cpu
