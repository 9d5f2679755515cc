#include "resize.h"

#include <weft/ops/create.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft::models {
namespace {

using std::int64_t;

/// A triangle, or Keys's cubic with a = -1/2.
double filter(double distance, bool is_cubic) {
  const double x = std::abs(distance);
  if (!is_cubic) return std::max(1 - x, 0.0);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

/// The pixels that make one of the result's, from `first` on.
struct Taps {
  int64_t first;
  std::vector<double> weights;
};

Taps taps_for(int64_t pixel, int64_t size, const Resizing& to) {
  const double step = static_cast<double>(size) / static_cast<double>(to.size);
  const double centre = (static_cast<double>(pixel) + 0.5) * step, spread = std::max(step, 1.0);
  const double reach = (to.is_cubic ? 2 : 1) * spread;
  Taps taps{std::max<int64_t>(std::llround(centre - reach), 0), {}};
  for (int64_t i = taps.first; i < std::min<int64_t>(std::llround(centre + reach), size); ++i)
    taps.weights.push_back(filter((static_cast<double>(i) + 0.5 - centre) / spread, to.is_cubic));
  const double total = std::accumulate(taps.weights.begin(), taps.weights.end(), 0.0);
  for (double& weight : taps.weights) weight /= total;
  return taps;
}

std::uint8_t blend(const Taps& taps, const std::uint8_t* line, int64_t stride) {
  double sum = 0;
  for (int64_t i = 0; i < std::ssize(taps.weights); ++i)
    sum += taps.weights[i] * line[(taps.first + i) * stride];
  return static_cast<std::uint8_t>(std::clamp(std::floor(sum + 0.5), 0.0, 255.0));
}

}  // namespace

Tensor resize_axis(const Tensor& picture, int axis, const Resizing& to) {
  const int64_t size = picture.size(axis), outer = axis == 0 ? 1 : picture.size(0);
  const int64_t inner = picture.numel() / outer / size;
  std::vector<Taps> filters;
  for (int64_t i = 0; i < to.kept; ++i)
    filters.push_back(taps_for((to.size - to.kept) / 2 + i, size, to));

  const std::uint8_t* pixels = picture.span<std::uint8_t>().data();
  std::vector<std::uint8_t> result;
  for (int64_t row = 0; row < outer; ++row, pixels += size * inner) {
    for (const Taps& taps : filters) {
      for (int64_t i = 0; i < inner; ++i) result.push_back(blend(taps, pixels + i, inner));
    }
  }
  Shape shape = picture.shape();
  shape[axis] = to.kept;
  return tensor(std::move(result), shape);
}

}  // namespace weft::models
