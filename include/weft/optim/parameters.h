#pragma once

#include <weft/grad.h>
#include <weft/module.h>
#include <weft/optim/loss_scale.h>

#include <optional>
#include <utility>
#include <vector>

namespace weft::detail {

/// The floating ones, and each tied one once.
std::vector<NamedVariable> distinct_floating(std::vector<NamedVariable> variables);

/// Runs `loss`, and hands its gradients to `use`, as one plan. Returns what `loss` returned.
/// Given a scale, they are those of the scaled loss.
template <class Fn, class Use>
auto use_gradients(const Fn& loss, const std::vector<NamedVariable>& variables, const Use& use,
                   const LossScale* scale = nullptr) {
  static_assert(std::is_invocable_v<const Fn&>,
                "weft: minimize takes a function that computes the loss, such as a lambda");
  std::optional<std::decay_t<decltype(loss())>> result;
  const auto scaled_loss = [&] {
    std::vector<Tensor> all = tensors_of(result.emplace(loss()));
    if (scale != nullptr && !all.empty()) all[0] = scale->scaled(all[0]);
    return all;
  };
  const std::vector<Tensor> values = transaction([&] {
    const auto recording = record_variables(scaled_loss, named_variables(variables));
    use(recording.derivative(recording.tape.gradient()));
    return take_tensors(result.value());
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
