#pragma once

#include <weft/detail/team.h>
#include <weft/grad.h>
#include <weft/module.h>
#include <weft/optim/loss_scale.h>

#include <optional>
#include <utility>
#include <vector>

namespace weft::detail {

/// The floating ones, and each tied one once.
std::vector<NamedVariable> distinct_floating(std::vector<NamedVariable> variables);

/// That of the variables, which must then all have one.
const Team* training_team(const std::vector<NamedVariable>& variables);
/// What is differentiated in place of a loss: it times this rank's weight, and the scale.
Tensor objective(const Tensor& loss, const Team* team, const LossScale* scale);
/// Marks the objective's gradients. A rank with no rows has a mean of NaN, which must not count.
Gradients as_weighted(Gradients gradients, const Team* team);

/// Runs `loss`, and calls `use` with the objective's gradients and the loss, as one plan. Returns
/// what `loss` returned, with any change that `use` has made.
template <class Fn, class Use>
auto use_gradients(const Fn& loss, const std::vector<NamedVariable>& variables, const Use& use,
                   const Team* team = nullptr, const LossScale* scale = nullptr) {
  static_assert(std::is_invocable_v<const Fn&>,
                "weft: minimize takes a function that computes the loss, such as a lambda");
  std::optional<std::decay_t<decltype(loss())>> result;
  const auto with_objective = [&] {
    std::vector<Tensor> all = tensors_of(result.emplace(loss()));
    if (!all.empty()) all[0] = objective(all[0], team, scale);
    return all;
  };
  const std::vector<Tensor> values = transaction([&] {
    if (team != nullptr) team->start_step();
    const auto recording = record_variables(with_objective, named_variables(variables));
    Gradients gradients = as_weighted(recording.derivative(recording.tape.gradient()), team);
    std::vector<Tensor> all = take_tensors(result.value());
    use(std::move(gradients), all[0]);
    return all;
  });
  return with_tensors(std::move(result).value(), values);
}

}  // namespace weft::detail

namespace weft::optim {

/// Handles to a module's variables. Any module converts to this, and so does `std::tie(a, b)`.
struct Parameters {
  template <class Module>
  Parameters(const Module& module) : variables(named_variables(module)) {}

  std::vector<NamedVariable> variables;
};

}  // namespace weft::optim
