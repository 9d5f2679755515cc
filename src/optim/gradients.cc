#include <weft/ops.h>
#include <weft/optim/gradients.h>

#include "core/error.h"
#include "optim/settings.h"

namespace weft::optim {

Tensor clip_grad_norm(Gradients& gradients, double max_norm) {
  if (!(max_norm >= 0)) fail("clip_grad_norm", "the limit must be at least 0, but is {}", max_norm);
  Tensor squares = zeros({});
  for (const Gradients::Entry& entry : gradients)
    squares = squares + sum(square(widened(entry.gradient)));
  Tensor length = sqrt(squares);
  const Tensor factor = minimum(max_norm / (length + 1e-6), 1);
  for (auto& [name, variable, gradient, used] : gradients) {
    const Tensor wide = widened(gradient);
    gradient = cast(wide * cast(factor, wide.dtype()), gradient.dtype());
  }
  return length;
}

void clip_grad_value(Gradients& gradients, double limit) {
  if (!(limit >= 0)) fail("clip_grad_value", "the limit must be at least 0, but is {}", limit);
  for (Gradients::Entry& entry : gradients) entry.gradient = clamp(entry.gradient, -limit, limit);
}

Accumulator::Accumulator(Parameters module)
    : parameters_(detail::distinct_floating(std::move(module.variables))) {
  for (const auto& [name, variable] : parameters_) {
    state_.push_back({state_name("sum", state_.size(), name),
                      Variable(filled_like(variable, 0), {.frozen = true})});
  }
  state_.push_back({"count", Variable(zeros({}), {.frozen = true})});
}

void Accumulator::gather(const Gradients& gradients) {
  is_used_.resize(parameters_.size());
  std::size_t index = 0;
  for (const Gradients::Entry& entry : gradients) {
    // They come in the order of the parameters, less the frozen ones.
    while (!parameters_[index].variable.is(entry.variable)) ++index;
    if (!entry.used) continue;
    is_used_[index] = true;
    Variable& sum = state_[index].variable;
    sum.assign(sum + widened(entry.gradient));
  }
  Variable& count = state_.back().variable;
  count.assign(count + 1);
}

Gradients Accumulator::take() {
  const std::vector<Tensor> means = transaction([&] {
    const Tensor count = maximum(state_.back().variable, 1);
    std::vector<Tensor> all;
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      all.push_back(cast(state_[i].variable / count, parameters_[i].variable.dtype()));
    for (auto& [name, variable] : state_) variable.assign(zeros_like(variable));
    return all;
  });
  Gradients gradients;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const auto& [name, variable] = parameters_[i];
    if (variable.frozen()) continue;
    gradients.entries.emplace_back(name, variable.share(), means[i]).used =
        is_used_.empty() || is_used_[i];
  }
  return gradients;
}

}  // namespace weft::optim
