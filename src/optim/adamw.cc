#include <weft/ops.h>
#include <weft/optim.h>

#include <cmath>

#include "optim/settings.h"

namespace weft::optim {

void AdamW::initialize() {
  check_setting("AdamW", "beta1", options_.beta1, 1);
  check_setting("AdamW", "beta2", options_.beta2, 1);
  check_setting("AdamW", "eps", options_.eps);
  check_setting("AdamW", "weight_decay", options_.weight_decay);
  for (const NamedVariable& parameter : parameters()) {
    const Tensor nothing = zeros_like(widened(parameter.variable));
    states_.push_back({Variable(zeros({}, DType::f64)), Variable(nothing), Variable(nothing)});
  }
}

Tensor AdamW::step(std::size_t index, const Tensor& value, const Tensor& gradient,
                   const Tensor& lr) {
  const auto& [initial_lr, beta1, beta2, eps, weight_decay] = options_;
  State& state = states_[index];
  const auto narrowed = [&](const Tensor& scalar) { return cast(scalar, value.dtype()); };

  const Tensor steps = state.steps + 1;
  const Tensor step_size = narrowed(lr / (1 - exp(steps * std::log(beta1))));
  const Tensor unbias = narrowed(1 / sqrt(1 - exp(steps * std::log(beta2))));
  const Tensor decay = narrowed(1 - lr * weight_decay);

  const Tensor mean = state.mean * beta1 + gradient * (1 - beta1);
  const Tensor mean_square = state.mean_square * beta2 + square(gradient) * (1 - beta2);
  state.steps.assign(steps);
  state.mean.assign(mean);
  state.mean_square.assign(mean_square);
  return value * decay - mean / (sqrt(mean_square) * unbias + eps) * step_size;
}

}  // namespace weft::optim
