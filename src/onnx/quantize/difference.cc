#include "onnx/quantize/difference.h"

#include <weft/ops.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// An output may hold infinities or NaN on purpose, as masked scores do.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? kInfinity : std::abs(a - b);
}

}  // namespace

void Difference::add(const Tensor& got, const Tensor& want) {
  if (got.shape() != want.shape()) {
    largest_ = lost_squares_ = kInfinity;
    return;
  }
  const std::vector<double> ours = got.to_vector<double>(), theirs = want.to_vector<double>();
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const double lost = distance(ours[i], theirs[i]);
    largest_ = std::max(largest_, lost);
    lost_squares_ += lost * lost;
    if (std::isfinite(theirs[i])) squares_ += theirs[i] * theirs[i];
  }
  if (!is_floating(want.dtype()) || want.rank() == 0 || want.size(-1) < 2) return;
  const Tensor agrees = argmax(got, -1) == argmax(want, -1);
  rows_ += static_cast<double>(agrees.numel());
  agreeing_rows_ += sum(agrees).item<double>();
}

QuantizedOutput Difference::summary(const std::string& name) const {
  return {name, largest_, lost_squares_ == 0 ? 0 : std::sqrt(lost_squares_ / squares_),
          rows_ > 0 ? std::optional(agreeing_rows_ / rows_) : std::nullopt};
}

}  // namespace weft::onnx
