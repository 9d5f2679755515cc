#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <functional>

namespace weft::optim {

/// From the number of updates so far to a factor on the learning rate; both are f64 scalars. It is
/// part of the step's plan, so a schedule needs no call in the loop, and resumes with a checkpoint.
using Schedule = std::function<Tensor(const Tensor& updates)>;

/// Multiplies by `factor` after every `period` updates, as StepLR does.
Schedule step_decay(std::int64_t period, double factor = 0.1);
/// Multiplies by `factor` after each update.
Schedule exponential_decay(double factor);
/// A straight line from 1 to `last`, where it then stays.
Schedule linear_decay(std::int64_t updates, double last = 0);
/// Half a cosine from 1 to `last`, where it then stays.
Schedule cosine_decay(std::int64_t updates, double last = 0);
/// Rises in equal steps to reach 1 at the last of these updates. Any `then` starts after that.
Schedule warm_up(std::int64_t updates, Schedule then = nullptr);

}  // namespace weft::optim
