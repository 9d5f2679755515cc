#include <weft/compile.h>
#include <weft/ops.h>
#include <weft/optim/gradients.h>

#include "core/error.h"
#include "optim/settings.h"

namespace weft::optim {

Tensor clip_grad_norm(Gradients& gradients, double max_norm) {
  if (!(max_norm >= 0)) fail("clip_grad_norm", "the limit must be at least 0, but is {}", max_norm);
  detail::combine_ranks(gradients);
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
  detail::combine_ranks(gradients);
  for (Gradients::Entry& entry : gradients) entry.gradient = clamp(entry.gradient, -limit, limit);
}

Accumulator::Accumulator(Parameters module)
    : parameters_(detail::distinct_floating(std::move(module.variables))) {
  for (const auto& [name, variable] : parameters_) {
    state_.push_back({state_name("sum", state_.size(), name),
                      Variable(filled_like(variable, 0), {.frozen = true})});
  }
  // How many losses have depended on each parameter, and then how many there have been.
  state_.push_back({"counts", Variable(zeros({parameters_.size() + 1}, DType::i64))});
  state_.push_back(loss_scale_.state());
}

void Accumulator::gather(Gradients gradients) {
  loss_scale_.unscale(gradients);
  std::vector<std::int64_t> uses(parameters_.size() + 1);
  uses.back() = 1;
  std::size_t index = 0;
  for (const Gradients::Entry& entry : gradients) {
    // They come in the order of the parameters, less the frozen ones.
    while (!parameters_[index].variable.is(entry.variable)) ++index;
    if (!entry.used) continue;
    uses[index] = 1;
    Variable& sum = state_[index].variable;
    detail::replica_of(sum).is_local_sum = detail::replica_of(entry.variable).team != nullptr;
    sum.assign(sum + widened(entry.gradient));
  }
  counts().assign(counts() + tensor(std::move(uses)));
}

Gradients Accumulator::take() {
  // A trace cannot read the counts, and any variable may be used before it is replayed.
  const std::vector<bool> used = detail::is_recording() ? std::vector(parameters_.size(), true)
                                                        : counts().value().to_vector<bool>();
  const std::vector<Tensor> means = transaction([&] {
    const Tensor count = maximum(counts()[-1], 1);
    std::vector<Tensor> all;
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      all.push_back(cast(state_[i].variable / count, parameters_[i].variable.dtype()));
    for (auto& [name, variable] : std::span(state_).first(parameters_.size() + 1))
      variable.assign(zeros_like(variable));
    return all;
  });
  Gradients gradients{.entries = {}, .coverage = Gradients::Coverage::this_rank_weighted};
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const auto& [name, variable] = parameters_[i];
    if (variable.frozen()) continue;
    gradients.entries.emplace_back(name, variable.share(), means[i]).used = used[i];
  }
  return gradients;
}

}  // namespace weft::optim
