#include <weft/ops.h>
#include <weft/optim/rules.h>

#include <cmath>

#include "core/error.h"
#include "optim/settings.h"

namespace weft::optim {
namespace {

Tensor updated(Variable& state, const Tensor& value) {
  state.assign(value);
  return value;
}

Tensor blended(Variable& mean, const Tensor& latest, double decay) {
  return updated(mean, mean * decay + latest * (1 - decay));
}

/// Scalars are worked out in f64, and only then meet the elements.
Tensor times(const Tensor& x, const Tensor& scalar) { return x * cast(scalar, x.dtype()); }

}  // namespace

Sgd::Sgd(Parameters module, const SgdOptions& options, const Controls& controls)
    : Optimizer(std::move(module), options.lr, options.weight_decay, controls), options_(options) {
  check_setting("Sgd", "momentum", options.momentum);
  if (options.nesterov && options.momentum == 0) fail("Sgd", "nesterov needs a momentum");
  if (options.momentum != 0) velocities_ = add_state("momentum_buffer");
}

Tensor Sgd::step(std::size_t index, const Tensor& value, const Tensor& gradient, const Tensor& lr) {
  const Tensor slope = penalized(index, value, gradient);
  if (options_.momentum == 0) return value - times(slope, lr);
  const Tensor velocity =
      updated(velocities_[index], velocities_[index] * options_.momentum + slope);
  return value - times(options_.nesterov ? slope + velocity * options_.momentum : velocity, lr);
}

WithMoments::WithMoments(const char* name, Parameters module, double lr, double weight_decay,
                         Rates rates, const Controls& controls)
    : Optimizer(std::move(module), lr, weight_decay, controls),
      rates_(rates),
      steps_(add_counters("step")),
      means_(add_state("exp_avg")),
      mean_squares_(add_state("exp_avg_sq")) {
  check_setting(name, "beta1", rates.beta1, 1);
  check_setting(name, "beta2", rates.beta2, 1);
  check_setting(name, "eps", rates.eps);
}

Tensor WithMoments::direction(std::size_t index, const Tensor& gradient, const Tensor& factor) {
  const auto [beta1, beta2, eps] = rates_;
  const Tensor steps = updated(steps_[index], steps_[index] + 1);
  const Tensor size = cast(factor / (1 - exp(steps * std::log(beta1))), gradient.dtype());
  const Tensor unbias = cast(1 / sqrt(1 - exp(steps * std::log(beta2))), gradient.dtype());
  const Tensor spread = sqrt(blended(mean_squares_[index], square(gradient), beta2)) * unbias + eps;
  return blended(means_[index], gradient, beta1) / spread * size;
}

Adam::Adam(Parameters module, const AdamOptions& options, const Controls& controls)
    : WithMoments("Adam", std::move(module), options.lr, options.weight_decay,
                  {options.beta1, options.beta2, options.eps}, controls) {}

Tensor Adam::step(std::size_t index, const Tensor& value, const Tensor& gradient,
                  const Tensor& lr) {
  return value - direction(index, penalized(index, value, gradient), lr);
}

AdamW::AdamW(Parameters module, const AdamWOptions& options, const Controls& controls)
    : WithMoments("AdamW", std::move(module), options.lr, options.weight_decay,
                  {options.beta1, options.beta2, options.eps}, controls) {}

Tensor AdamW::step(std::size_t index, const Tensor& value, const Tensor& gradient,
                   const Tensor& lr) {
  const Tensor decayed = times(value, 1 - lr * weight_decay(index));
  return decayed - direction(index, gradient, lr);
}

Lamb::Lamb(Parameters module, const LambOptions& options, const Controls& controls)
    : WithMoments("Lamb", std::move(module), options.lr, options.weight_decay,
                  {options.beta1, options.beta2, options.eps}, controls) {}

Tensor Lamb::step(std::size_t index, const Tensor& value, const Tensor& gradient,
                  const Tensor& lr) {
  const Tensor move = penalized(index, value, direction(index, gradient, ones_like(lr)));
  const Tensor size = norm(value), length = norm(move);
  return value - times(move, where((size > 0) & (length > 0), size / length, 1) * lr);
}

RmsProp::RmsProp(Parameters module, const RmsPropOptions& options, const Controls& controls)
    : Optimizer(std::move(module), options.lr, options.weight_decay, controls),
      options_(options),
      mean_squares_(add_state("square_avg")) {
  check_setting("RmsProp", "alpha", options.alpha, 1);
  check_setting("RmsProp", "eps", options.eps);
  check_setting("RmsProp", "momentum", options.momentum);
  if (options.centered) means_ = add_state("grad_avg");
  if (options.momentum != 0) velocities_ = add_state("momentum_buffer");
}

Tensor RmsProp::step(std::size_t index, const Tensor& value, const Tensor& gradient,
                     const Tensor& lr) {
  const Tensor slope = penalized(index, value, gradient);
  Tensor variance = blended(mean_squares_[index], square(slope), options_.alpha);
  // Rounding can leave the variance of a steady gradient just below 0.
  if (options_.centered)
    variance = relu(variance - square(blended(means_[index], slope, options_.alpha)));
  Tensor move = slope / (sqrt(variance) + options_.eps);
  if (options_.momentum != 0)
    move = updated(velocities_[index], velocities_[index] * options_.momentum + move);
  return value - times(move, lr);
}

Adagrad::Adagrad(Parameters module, const AdagradOptions& options, const Controls& controls)
    : Optimizer(std::move(module), options.lr, options.weight_decay, controls),
      options_(options),
      steps_(add_counters("step")),
      sums_(add_state("sum", options.initial_accumulator_value)) {
  check_setting("Adagrad", "lr_decay", options.lr_decay);
  check_setting("Adagrad", "initial_accumulator_value", options.initial_accumulator_value);
  check_setting("Adagrad", "eps", options.eps);
}

Tensor Adagrad::step(std::size_t index, const Tensor& value, const Tensor& gradient,
                     const Tensor& lr) {
  const Tensor slope = penalized(index, value, gradient);
  const Tensor earlier = updated(steps_[index], steps_[index] + 1) - 1;
  const Tensor squares = updated(sums_[index], sums_[index] + square(slope));
  return value -
         times(slope / (sqrt(squares) + options_.eps), lr / (1 + earlier * options_.lr_decay));
}

Adadelta::Adadelta(Parameters module, const AdadeltaOptions& options, const Controls& controls)
    : Optimizer(std::move(module), options.lr, options.weight_decay, controls),
      options_(options),
      mean_squares_(add_state("square_avg")),
      move_squares_(add_state("acc_delta")) {
  check_setting("Adadelta", "rho", options.rho, 1);
  check_setting("Adadelta", "eps", options.eps);
}

Tensor Adadelta::step(std::size_t index, const Tensor& value, const Tensor& gradient,
                      const Tensor& lr) {
  const Tensor slope = penalized(index, value, gradient);
  const Tensor mean_square = blended(mean_squares_[index], square(slope), options_.rho);
  const Tensor move =
      sqrt((move_squares_[index] + options_.eps) / (mean_square + options_.eps)) * slope;
  blended(move_squares_[index], square(move), options_.rho);
  return value - times(move, lr);
}

}  // namespace weft::optim
