#include <weft/ops.h>
#include <weft/optim.h>

#include "optim/settings.h"

namespace weft::optim {

void Sgd::initialize() {
  check_setting("Sgd", "momentum", options_.momentum);
  check_setting("Sgd", "weight_decay", options_.weight_decay);
  if (options_.momentum == 0) return;
  for (const NamedVariable& parameter : parameters()) {
    velocities_.emplace_back(zeros_like(widened(parameter.variable)));
  }
}

Tensor Sgd::step(std::size_t index, const Tensor& value, const Tensor& gradient, const Tensor& lr) {
  Tensor direction =
      options_.weight_decay == 0 ? gradient : gradient + value * options_.weight_decay;
  if (options_.momentum != 0) {
    direction = velocities_[index] * options_.momentum + direction;
    velocities_[index].assign(direction);
  }
  return value - direction * cast(lr, value.dtype());
}

}  // namespace weft::optim
