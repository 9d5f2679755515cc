#pragma once

#include <weft/detail/function_ref.h>

#include <cstdint>

namespace weft::optim {

/// The loss and its slope, some distance along a line.
struct Sample {
  double distance, loss, slope;
};

/// A point that meets the strong Wolfe conditions, or else the lowest that it has seen: Nocedal and
/// Wright's algorithms 3.5 and 3.6. It takes at most `budget` samples, and at least one.
Sample search_line(detail::FunctionRef<Sample(double distance)> sample, const Sample& start,
                   double first_distance, std::int64_t budget);

}  // namespace weft::optim
