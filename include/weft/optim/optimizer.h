#pragma once

#include <weft/optim/parameters.h>
#include <weft/optim/schedules.h>

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace weft::optim {

/// Some variables: those of a module, or those for which a function of a NamedVariable is true.
class Selection {
 public:
  template <class T>
  Selection(const T& chosen) {
    if constexpr (std::is_invocable_r_v<bool, T, const NamedVariable&>) {
      has_ = chosen;
    } else {
      has_ = among(named_variables(chosen));
    }
  }

  bool has(const NamedVariable& variable) const { return has_(variable); }

 private:
  using Test = std::function<bool(const NamedVariable&)>;
  static Test among(const std::vector<NamedVariable>& variables);

  Test has_;
};

/// Other settings for some variables. Where groups overlap, the later one's hold.
struct Group {
  Selection variables;
  /// A factor on the learning rate.
  std::optional<double> lr_scale = std::nullopt;
  std::optional<double> weight_decay = std::nullopt;
};

/// What any optimizer can do around its own rule.
struct Controls {
  Schedule schedule = nullptr;
  /// Each update starts with `clip_grad_norm` to this.
  std::optional<double> max_grad_norm = std::nullopt;
  std::vector<Group> groups = {};
};

/// What all optimizers share. It keeps handles to the module's floating variables. Its own state
/// makes it a module too, for checkpoints.
class Optimizer {
 public:
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  /// One training step: runs `loss`, differentiates it and updates the variables, as one plan.
  /// Returns what `loss` returned: a tensor, or a tuple or struct whose first tensor is the loss.
  /// Under Precision::f16 it scales the loss, and skips a step whose gradients overflow.
  template <class Fn>
  auto minimize(const Fn& loss) {
    const auto use = [&](const Gradients& all, Tensor& value) { descend(all, value); };
    return detail::use_gradients(loss, parameters_, use, detail::training_team(parameters_),
                                 &loss_scale_);
  }

  /// Updates each variable that has a gradient here and is not frozen, all or none. Under
  /// Precision::f16 it changes nothing if a gradient is not finite.
  void update(const Gradients& gradients);

  /// The loss scaling of `minimize`, for gradients of your own: differentiate `scale_loss(loss)`,
  /// and pass the gradients through `unscale` once, before any other use. That also adapts the
  /// scale. Neither does anything unless the precision is f16.
  Tensor scale_loss(const Tensor& loss) const { return loss_scale_.scaled(loss); }
  Gradients unscale(Gradients gradients);
  /// The factor that the next loss will get.
  double loss_scale() const { return loss_scale_.value(); }

  /// The learning rate before any schedule. A new one takes effect on the next step, compiled or
  /// not.
  double lr() const;
  void set_lr(double lr);
  /// The one that the next update will take.
  double scheduled_lr() const;

  /// For `dist::data_parallel`.
  void join(const std::shared_ptr<const detail::Team>& team);

  WEFT_FIELDS(state_)
  static constexpr bool kNamesItsVariables = true;

 protected:
  Optimizer(Parameters parameters, double lr, double weight_decay = 0,
            const Controls& controls = {});

  const std::vector<NamedVariable>& parameters() const { return parameters_; }
  /// The new value of parameter `index`. The tensors are f32 or f64, and `lr` is an f64 scalar.
  virtual Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
                      const Tensor& lr) = 0;

  /// A variable for each parameter, in the shape and dtype of `step`'s tensors. Checkpoints hold
  /// it.
  std::vector<Variable> add_state(const std::string& name, double initial = 0);
  /// The same with f64 scalars, from 0.
  std::vector<Variable> add_counters(const std::string& name);
  double weight_decay(std::size_t index) const { return settings_[index].weight_decay; }
  /// The gradient with that of the weight decay added.
  Tensor penalized(std::size_t index, const Tensor& value, const Tensor& gradient) const;

 private:
  struct Settings {
    double lr_scale, weight_decay;
    /// That of the state.
    DType dtype;
    /// Where in `state_` this parameter's state is.
    std::vector<std::size_t> state = {};
    /// The rank that keeps that state.
    int updater = detail::kEveryRank;
  };

  void apply(const Group& group, std::size_t number);
  Variable keep(std::string name, const Tensor& initial);
  Variable keep_for(std::size_t index, const std::string& kind, const Tensor& initial);
  Tensor current_lr() const;
  /// Those that `update` is to act on.
  Gradients select(const Gradients& gradients) const;
  /// The rest of `minimize`. The loss becomes that of all ranks.
  void descend(const Gradients& gradients, Tensor& loss);
  /// Like `select`, and brings the ranks into agreement if there are several.
  Gradients select_across_ranks(const Gradients& gradients) const;
  /// With no tensor for a condition, it always does.
  void update_if(const Tensor& condition, Gradients selected);
  void update_one_if(const Tensor& condition, Gradients::Entry& entry, const Tensor& rate);

  std::vector<NamedVariable> parameters_, state_;
  std::vector<Settings> settings_;
  std::map<const void*, std::size_t> positions_;
  Variable lr_, updates_;
  detail::LossScale loss_scale_;
  Schedule schedule_;
  std::optional<double> max_grad_norm_;
};

}  // namespace weft::optim
