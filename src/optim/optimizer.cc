#include <weft/ops.h>
#include <weft/optim.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "optim/settings.h"

namespace weft::optim {
namespace {

Tensor learning_rate(double lr) {
  check_setting("Optimizer", "lr", lr);
  return full({}, lr, DType::f64);
}

}  // namespace

void check_setting(std::string_view optimizer, std::string_view name, double value, double limit) {
  if (value >= 0 && value < limit) return;
  if (std::isinf(limit))
    fail(optimizer, "{} must be finite and at least 0, but is {}", name, value);
  fail(optimizer, "{} must be at least 0 and less than {}, but is {}", name, limit, value);
}

Optimizer::Optimizer(std::vector<NamedVariable> variables, double lr) : lr_(learning_rate(lr)) {
  for (NamedVariable& named : variables) {
    if (!is_floating(named.variable.dtype())) continue;
    if (positions_.emplace(named.variable.id(), parameters_.size()).second) {
      parameters_.push_back(std::move(named));
    }
  }
}

void Optimizer::update(const Gradients& gradients) {
  const Blame op("update");
  const auto is_ours = [&](const Gradients::Entry& entry) {
    return positions_.contains(entry.variable.id());
  };
  if (!gradients.entries.empty() && std::ranges::none_of(gradients, is_ours))
    op.fail("none of these gradients is for a variable of this optimizer");
  transaction([&] {
    const Tensor rate = lr_;
    for (const auto& [name, variable, gradient, used] : gradients) {
      const auto position = positions_.find(variable.id());
      if (position == positions_.end() || !used || variable.frozen()) continue;
      const Tensor value = variable;
      if (gradient.type() != value.type()) {
        fail("update", "\"{}\" is {}, but its gradient is {}", name, value.type(), gradient.type());
      }
      const Tensor next = step(position->second, widened(value), widened(gradient), rate);
      variable.share().assign(cast(next, value.dtype()));
    }
    return std::vector<Tensor>();
  });
}

double Optimizer::lr() const { return lr_.value().item<double>(); }

void Optimizer::set_lr(double lr) { lr_.assign(learning_rate(lr)); }

}  // namespace weft::optim
