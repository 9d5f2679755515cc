// All the variables are one vector here. The gradient of a frozen one is zero, so it stays.

#include <weft/ops.h>
#include <weft/optim/lbfgs.h>

#include <cmath>
#include <map>

#include "core/error.h"
#include "core/util.h"
#include "optim/line_search.h"
#include "optim/settings.h"

namespace weft::optim {
namespace {

using std::int64_t;

/// Places in the state. A ring of pairs follows: a move, and the change that it made to the
/// gradient.
enum Place : std::uint8_t { kGradient, kLastGradient, kLastMove, kPairCount, kFirstPair };

Tensor end_to_end(const std::vector<Tensor>& parts) {
  return concat(map_each(parts, [](const Tensor& x) { return flatten(widened(x)); }));
}

double dot(const Tensor& a, const Tensor& b) { return sum(a * b).item<double>(); }
double largest(const Tensor& x) { return amax(abs(x)).item<double>(); }

Tensor evaluated(const Tensor& x) {
  eval(x);
  return x;
}

void assign_together(std::vector<NamedVariable>& variables, const std::vector<Tensor>& values) {
  transaction([&] {
    for (std::size_t i = 0; i < values.size(); ++i) variables[i].variable.assign(values[i]);
    return std::vector<Tensor>();
  });
}

}  // namespace

/// One call of `minimize`. It works on copies of the state, and writes them back at its end.
class Lbfgs::Run {
 public:
  Run(Lbfgs& optimizer, detail::FunctionRef<Tensor()> evaluate)
      : optimizer_(optimizer),
        options_(optimizer.options_),
        evaluate_(evaluate),
        state_(snapshot(optimizer.state_)),
        pairs_(state_[kPairCount].item<int64_t>()),
        evaluations_left_(options_.max_eval.value_or(options_.max_iter * 5 / 4)) {}

  Tensor descend() {
    Tensor first_loss = look();
    for (int64_t i = 0; i < options_.max_iter && largest(gradient()) > options_.tolerance_grad;
         ++i) {
      if (!take_step(i + 1 == options_.max_iter) || evaluations_left_ <= 0) break;
    }
    state_[kPairCount] = full({}, pairs_);
    assign_together(optimizer_.state_, state_);
    return first_loss;
  }

 private:
  const Tensor& gradient() const { return state_[kGradient]; }
  Tensor& move_of(int64_t pair) {
    return state_[kFirstPair + (2 * (pair % options_.history_size))];
  }
  Tensor& change_of(int64_t pair) { return (&move_of(pair))[1]; }

  Tensor look() {
    --evaluations_left_;
    Tensor loss = evaluate_();
    loss_ = loss.item<double>();
    state_[kGradient] = optimizer_.state_[kGradient].variable;
    return loss;
  }

  /// A pair that shows no upward curve would make the next direction climb.
  void remember_last_move() {
    constexpr double kLeastCurve = 1e-10;
    const Tensor change = evaluated(gradient() - state_[kLastGradient]);
    if (!(dot(change, state_[kLastMove]) > kLeastCurve)) return;
    move_of(pairs_) = state_[kLastMove];
    change_of(pairs_++) = change;
  }

  /// Nocedal's two loops.
  Tensor direction() {
    Tensor heading = evaluated(-gradient());
    if (pairs_ == 0) return heading;
    const int64_t oldest = std::max<int64_t>(pairs_ - options_.history_size, 0);
    std::map<int64_t, double> curves, shares;
    for (int64_t i = pairs_ - 1; i >= oldest; --i) {
      curves[i] = dot(move_of(i), change_of(i));
      shares[i] = dot(move_of(i), heading) / curves[i];
      heading = evaluated(heading - change_of(i) * shares[i]);
    }
    const Tensor& newest = change_of(pairs_ - 1);
    heading = evaluated(heading * (curves[pairs_ - 1] / dot(newest, newest)));
    for (int64_t i = oldest; i < pairs_; ++i)
      heading =
          evaluated(heading + move_of(i) * (shares[i] - (dot(change_of(i), heading) / curves[i])));
    return heading;
  }

  void move_from(const std::vector<Tensor>& origin, const Tensor& move) {
    transaction([&] {
      int64_t start = 0;
      for (std::size_t i = 0; i < origin.size(); ++i) {
        const Tensor part = narrow(move, 0, start, origin[i].numel());
        start += origin[i].numel();
        Variable& variable = optimizer_.parameters_[i].variable;
        if (!variable.frozen())
          variable.assign(cast(origin[i] + reshape(part, origin[i].shape()), variable.dtype()));
      }
      return std::vector<Tensor>();
    });
  }

  /// Leaves the variables, the loss and the gradient at the distance that it returns.
  double search(const Tensor& heading, const Sample& start, double distance) {
    constexpr int64_t kMostSamples = 25;
    const std::vector<Tensor> origin = snapshot(optimizer_.parameters_);
    std::map<double, Tensor> gradients{{0, gradient()}};
    const auto sample = [&](double at) {
      move_from(origin, heading * at);
      look();
      gradients[at] = gradient();
      return Sample{at, loss_, dot(gradient(), heading)};
    };
    const Sample found = search_line(sample, start, distance, kMostSamples);
    move_from(origin, heading * found.distance);
    loss_ = found.loss;
    state_[kGradient] = gradients.at(found.distance);
    return found.distance;
  }

  /// Returns whether it has got anywhere.
  bool take_step(bool is_last) {
    remember_last_move();
    const Tensor heading = direction();
    const Sample start{0, loss_, dot(gradient(), heading)};
    state_[kLastGradient] = gradient();
    if (!(start.slope < -options_.tolerance_change)) return false;
    double distance = options_.lr;
    const bool is_first = pairs_ == 0 && largest(state_[kLastMove]) == 0;
    if (is_first) distance *= std::min(1.0, 1 / sum(abs(gradient())).item<double>());
    if (options_.line_search) {
      distance = search(heading, start, distance);
    } else {
      move_from(snapshot(optimizer_.parameters_), heading * distance);
      if (!is_last) look();
    }
    state_[kLastMove] = evaluated(heading * distance);
    return largest(state_[kLastMove]) > options_.tolerance_change &&
           std::abs(loss_ - start.loss) >= options_.tolerance_change;
  }

  Lbfgs& optimizer_;
  const LbfgsOptions& options_;
  detail::FunctionRef<Tensor()> evaluate_;
  std::vector<Tensor> state_;
  int64_t pairs_, evaluations_left_;
  double loss_ = 0;
};

Lbfgs::Lbfgs(Parameters module, const LbfgsOptions& options)
    : parameters_(detail::distinct_floating(std::move(module.variables))), options_(options) {
  check_setting("Lbfgs", "lr", options.lr);
  check_setting("Lbfgs", "tolerance_grad", options.tolerance_grad);
  check_setting("Lbfgs", "tolerance_change", options.tolerance_change);
  if (parameters_.empty()) fail("Lbfgs", "the module has no floating variable");
  if (options.history_size < 1 || options.max_iter < 1)
    fail("Lbfgs", "history_size and max_iter must be at least 1, not {} and {}",
         options.history_size, options.max_iter);
  // They all share this one's memory until they are written.
  const Tensor nothing = evaluated(zeros_like(end_to_end(snapshot(parameters_))));
  const auto add = [&](std::string name, const Tensor& initial) {
    state_.push_back({std::move(name), Variable(initial, {.frozen = true})});
  };
  for (const char* name : {"gradient", "last_gradient", "last_move"}) add(name, nothing);
  add("pairs", zeros({}, DType::i64));
  for (int64_t i = 0; i < options.history_size; ++i) {
    add(state_name("move", i, ""), nothing);
    add(state_name("change", i, ""), nothing);
  }
}

void Lbfgs::keep(const Gradients& gradients) {
  state_[kGradient].variable.assign(end_to_end(map_each(parameters_, [&](const NamedVariable& x) {
    return x.variable.frozen() ? zeros_like(x.variable) : gradients[x.variable];
  })));
}

Tensor Lbfgs::run(detail::FunctionRef<Tensor()> evaluate) {
  if (detail::is_recording())
    fail("Lbfgs", "minimize cannot be inside compile or grad; it compiles the loss itself");
  const std::vector<Tensor> before = snapshot(parameters_);
  const Tensor gradient = state_[kGradient].variable;
  try {
    return Run(*this, evaluate).descend();
  } catch (...) {
    assign_together(parameters_, before);
    state_[kGradient].variable.assign(gradient);
    throw;
  }
}

}  // namespace weft::optim
