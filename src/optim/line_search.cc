#include "optim/line_search.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace weft::optim {
namespace {

/// The shares of the first slope that the loss must fall by, and that the last slope may keep.
constexpr double kLeastFall = 1e-4, kMostSlope = 0.9;

/// Where the cubic through two samples is lowest, within these shares of the way from a to b.
double interpolate(const Sample& a, const Sample& b, double nearest, double farthest) {
  const double span = b.distance - a.distance;
  const double bend = a.slope + b.slope - (3 * (b.loss - a.loss) / span);
  const double root = std::copysign(std::sqrt((bend * bend) - (a.slope * b.slope)), span);
  const double share = 1 - ((b.slope + root - bend) / (b.slope - a.slope + (2 * root)));
  return a.distance + (span * (std::isfinite(share) ? std::clamp(share, nearest, farthest)
                                                    : (nearest + farthest) / 2));
}

}  // namespace

Sample search_line(detail::FunctionRef<Sample(double)> sample, const Sample& start,
                   double first_distance, std::int64_t budget) {
  Sample best = start;
  // Once there is one, a point that is good enough lies between it and the best.
  std::optional<Sample> bound;
  for (double distance = first_distance;; --budget) {
    const Sample next = sample(distance), before = best;
    const bool falls =
        next.loss <= start.loss + (kLeastFall * distance * start.slope) && next.loss < best.loss;
    if (!falls) {
      bound = next;
    } else {
      best = next;
      if (std::abs(next.slope) <= -kMostSlope * start.slope) break;
      if (next.slope * (next.distance - before.distance) > 0) bound = before;
    }
    if (budget <= 1) break;
    distance = bound ? interpolate(best, *bound, 0.1, 0.9) : interpolate(before, best, 2, 10);
  }
  return best;
}

}  // namespace weft::optim
