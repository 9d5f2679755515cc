#include <weft/device.h>
#include <weft/ops.h>
#include <weft/optim/loss_scale.h>

#include <limits>

#include "optim/settings.h"

namespace weft::detail {
namespace {

/// These two are PyTorch's.
constexpr double kFirstScale = 0x1p16, kStepsBeforeDoubling = 2000;
/// Without bounds, a long run of bad steps would take it to 0, and of zero gradients to infinity.
constexpr double kLeastScale = 0x1p-16, kMostScale = 0x1p48;

}  // namespace

LossScale::LossScale() : state_(zeros({2}), {.frozen = true}) {}

bool LossScale::is_needed() { return current_precision() == Precision::f16; }

Tensor LossScale::current() const { return where(state_[0] == 0, kFirstScale, state_[0]); }

double LossScale::value() const { return is_needed() ? current().item<double>() : 1; }

Tensor LossScale::scaled(const Tensor& loss) const {
  // A loss of any other dtype is left for `grad` to refuse.
  return is_needed() && is_floating(loss.dtype()) ? optim::widened(loss) * current() : loss;
}

Tensor LossScale::unscale(Gradients& gradients) {
  if (!is_needed()) return {};
  const std::vector<Tensor> results = transaction([&] {
    const Tensor is_finite = all_finite(gradients);
    const Tensor factor = where(is_finite, 1 / current(), std::numeric_limits<double>::quiet_NaN());
    std::vector<Tensor> all;
    for (const Gradients::Entry& entry : gradients)
      all.push_back(cast(optim::widened(entry.gradient) * factor, entry.gradient.dtype()));
    all.push_back(is_finite);
    adapt(is_finite);
    return all;
  });
  gradients = with_tensors(gradients, results);
  return results.back();
}

void LossScale::adapt(const Tensor& was_finite) {
  const Tensor scale = current(), good_steps = where(was_finite, state_[1] + 1, 0);
  const Tensor doubles = good_steps >= kStepsBeforeDoubling;
  const Tensor next = where(was_finite, where(doubles, scale * 2, scale), scale / 2);
  state_.assign(stack({clamp(next, kLeastScale, kMostScale), where(doubles, 0, good_steps)}));
}

Tensor all_finite(const Gradients& gradients) {
  Tensor largest = zeros({});
  // NaN passes through a maximum.
  for (const Gradients::Entry& entry : gradients)
    largest = maximum(largest, amax(abs(optim::widened(entry.gradient))));
  return largest < std::numeric_limits<double>::infinity();
}

}  // namespace weft::detail
