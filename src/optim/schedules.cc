#include <weft/ops.h>
#include <weft/optim/schedules.h>

#include <numbers>

#include "core/error.h"
#include "optim/settings.h"

namespace weft::optim {
namespace {

void check_span(std::string_view schedule, std::int64_t updates) {
  if (updates < 1) fail(schedule, "needs at least one update, not {}", updates);
}

/// From 1 to `last`, along a curve that falls from 1 to 0 as its argument goes from 0 to 1.
Schedule decay(std::string_view name, std::int64_t updates, double last,
               Tensor (*curve)(const Tensor&)) {
  check_span(name, updates);
  check_setting(name, "the last factor", last);
  return [=](const Tensor& done) { return curve(minimum(done / updates, 1)) * (1 - last) + last; };
}

}  // namespace

Schedule step_decay(std::int64_t period, double factor) {
  check_span("step_decay", period);
  check_setting("step_decay", "the factor", factor);
  return [=](const Tensor& done) { return pow(factor, floor(done / period)); };
}

Schedule exponential_decay(double factor) {
  const Blame op("exponential_decay");
  return step_decay(1, factor);
}

Schedule linear_decay(std::int64_t updates, double last) {
  return decay("linear_decay", updates, last, [](const Tensor& x) { return 1 - x; });
}

Schedule cosine_decay(std::int64_t updates, double last) {
  return decay("cosine_decay", updates, last,
               [](const Tensor& x) { return (cos(x * std::numbers::pi) + 1) / 2; });
}

Schedule warm_up(std::int64_t updates, Schedule then) {
  if (updates < 0) fail("warm_up", "cannot last {} updates", updates);
  return [updates, then = std::move(then)](const Tensor& done) {
    const Tensor later = then ? then(maximum(done - updates, 0)) : ones_like(done);
    return where(done < updates, (done + 1) / updates, later);
  };
}

}  // namespace weft::optim
