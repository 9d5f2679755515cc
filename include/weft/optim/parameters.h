#pragma once

#include <weft/grad.h>
#include <weft/module.h>

#include <optional>
#include <utility>
#include <vector>

namespace weft::detail {

/// The floating ones, and each tied one once.
std::vector<NamedVariable> distinct_floating(std::vector<NamedVariable> variables);

/// Runs `loss`, and hands its gradients to `use`, as one plan. Returns what `loss` returned.
template <class Fn, class Use>
auto use_gradients(const Fn& loss, const std::vector<NamedVariable>& variables, const Use& use) {
  static_assert(std::is_invocable_v<const Fn&>,
                "weft: minimize takes a function that computes the loss, such as a lambda");
  std::optional<std::decay_t<decltype(loss())>> result;
  const std::vector<Tensor> values = transaction([&] {
    auto recording = record_variables(loss, named_variables(variables));
    use(recording.derivative(recording.tape.gradient()));
    return take_tensors(result.emplace(std::move(recording.result)));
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
