#pragma once

// What happens to gradients between `grad` and an optimizer's `update`.

#include <weft/optim/parameters.h>

#include <vector>

namespace weft::optim {

/// Scales them down together, if their joint norm is above the limit. Returns the norm before that.
Tensor clip_grad_norm(Gradients& gradients, double max_norm);
/// Clamps each element to plus and minus the limit.
void clip_grad_value(Gradients& gradients, double limit);

/// Gathers gradients over several batches, for one update:
///
///     for (auto [x, y] : parts) accumulator.add([&] { return cross_entropy(net(x), y); });
///     optimizer.update(accumulator.take());
///
/// Both can be compiled. Its state makes it a module, for checkpoints.
class Accumulator {
 public:
  explicit Accumulator(Parameters module);

  /// Like `minimize`, but only keeps the gradients. Under Precision::f16 it has a loss scale of its
  /// own, and an overflow makes the next `take` NaN, so that `update` skips it.
  template <class Fn>
  auto add(const Fn& loss) {
    const auto use = [&](Gradients all, Tensor&) { gather(std::move(all)); };
    return detail::use_gradients(loss, parameters_, use, detail::training_team(parameters_),
                                 &loss_scale_);
  }

  /// The mean of those added since the last time; zeros if there are none. Inside `compile`, a
  /// variable that no loss has used still counts as used, so momentum and weight decay move it.
  Gradients take();

  WEFT_FIELDS(state_)
  static constexpr bool kNamesItsVariables = true;

 private:
  void gather(Gradients gradients);
  Variable& counts() { return state_[parameters_.size()].variable; }

  /// The state is a sum for each parameter, their counts, and the loss scale's.
  std::vector<NamedVariable> parameters_, state_;
  detail::LossScale loss_scale_;
};

}  // namespace weft::optim
