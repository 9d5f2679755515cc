#include "onnx/quantize/ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace weft::onnx {
namespace {

constexpr double kSteps = 255;

/// The ends that are tried, as shares of the extreme value, lie this far apart, down to 1/64 of it.
constexpr double kShrinking = 0.96;
constexpr int kEndsTried = 102;

}  // namespace

void Histogram::add(std::span<const float> values) {
  float low = low_, high = high_;
  for (const float x : values) {
    ++counts_[std::bit_cast<std::uint32_t>(x) >> (32 - kBits)];
    low = std::min(low, x);
    high = std::max(high, x);
  }
  low_ = low;
  high_ = high;
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> bins;
  for (std::uint32_t i = 0; i < counts_.size(); ++i) {
    if (counts_[i] == 0) continue;
    const auto middle = std::bit_cast<float>(((2 * i) + 1) << (31 - kBits));
    bins.push_back({std::isnan(middle) ? middle : std::clamp(middle, low_, high_),
                    static_cast<double>(counts_[i])});
  }
  return bins;
}

bool Histogram::is_finite() const {
  return std::ranges::all_of(bins(), [](const Bin& bin) { return std::isfinite(bin.value); });
}

Grid Histogram::grid_over(double low, double high, const std::vector<Bin>& bins) {
  const double step = (high - low) / kSteps;
  if (step < std::numeric_limits<float>::min()) return {};
  const double zero = std::round(-low / step);
  double lost = 0, total = 0;
  for (const auto& [value, count] : bins) {
    const double clipped = value - std::clamp(value, -zero * step, (kSteps - zero) * step);
    // A value that rounds to 0 loses itself. Any other lies anywhere between two steps.
    const double rounded = std::abs(value) < step / 2 ? value * value : step * step / 12;
    lost += count * std::max(clipped * clipped, rounded);
    total += count * value * value;
  }
  return {static_cast<float>(step), static_cast<std::uint8_t>(zero), std::sqrt(lost / total)};
}

Grid Histogram::covering_all() const { return grid_over(low_, high_, bins()); }

Grid Histogram::with_least_error() const {
  const std::vector<Bin> all = bins();
  double low = low_, high = high_;
  Grid best = grid_over(low, high, all);
  const auto consider = [&](double new_low, double new_high) {
    const Grid grid = grid_over(new_low, new_high, all);
    // A range too narrow for any float's step has no error to compare.
    if (grid.error >= best.error || grid.error == 0) return;
    best = grid;
    low = new_low;
    high = new_high;
  };
  // Each end's best place depends a little on the other's, so they take two turns.
  for (int turn = 0; turn < 2; ++turn) {
    for (int i = 0; i < kEndsTried; ++i) consider(low, high_ * std::pow(kShrinking, i));
    for (int i = 0; i < kEndsTried && low_ < 0; ++i) consider(low_ * std::pow(kShrinking, i), high);
  }
  return best;
}

}  // namespace weft::onnx
