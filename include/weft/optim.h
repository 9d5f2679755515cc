#pragma once

#include <weft/grad.h>
#include <weft/module.h>
#include <weft/variable.h>

#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace weft::optim {

/// What all optimizers share. It keeps handles to the module's floating variables.
class Optimizer {
 public:
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  /// One training step: runs `loss`, differentiates it and updates the variables, as one plan.
  /// Returns what `loss` returned: a tensor, or a tuple or struct whose first tensor is the loss.
  template <class Fn>
  auto minimize(const Fn& loss) {
    static_assert(std::is_invocable_v<const Fn&>,
                  "weft: minimize takes a function that computes the loss, such as a lambda");
    std::optional<std::decay_t<decltype(loss())>> result;
    const std::vector<Tensor> values = transaction([&] {
      auto recording = detail::record_variables(loss, named_variables(parameters_));
      update(recording.derivative(recording.tape.gradient()));
      return detail::take_tensors(result.emplace(std::move(recording.result)));
    });
    return detail::with_tensors(std::move(result).value(), values);
  }

  /// Updates each variable that has a gradient here and is not frozen, all or none.
  void update(const Gradients& gradients);

  /// The learning rate. A new one takes effect on the next step, compiled or not.
  double lr() const;
  void set_lr(double lr);

 protected:
  Optimizer(std::vector<NamedVariable> variables, double lr);

  const std::vector<NamedVariable>& parameters() const { return parameters_; }
  /// The new value of parameter `index`. The tensors are f32 or f64, and `lr` is an f64 scalar.
  virtual Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
                      const Tensor& lr) = 0;

 private:
  std::vector<NamedVariable> parameters_;
  std::map<const void*, std::size_t> positions_;
  Variable lr_;
};

struct SgdOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
};

/// Stochastic gradient descent, by PyTorch's formula.
class Sgd final : public Optimizer {
 public:
  template <class Module>
  explicit Sgd(const Module& module, const SgdOptions& options = {})
      : Optimizer(named_variables(module), options.lr), options_(options) {
    initialize();
  }

 private:
  void initialize();
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;

  SgdOptions options_;
  std::vector<Variable> velocities_;
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

/// Adam with decoupled weight decay, by PyTorch's formula.
class AdamW final : public Optimizer {
 public:
  template <class Module>
  explicit AdamW(const Module& module, const AdamWOptions& options = {})
      : Optimizer(named_variables(module), options.lr), options_(options) {
    initialize();
  }

 private:
  struct State {
    Variable steps, mean, mean_square;
  };

  void initialize();
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;

  AdamWOptions options_;
  std::vector<State> states_;
};

}  // namespace weft::optim
