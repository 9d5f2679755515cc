#pragma once

#include <weft/compile.h>
#include <weft/optim/parameters.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace weft::optim {

struct LbfgsOptions {
  double lr = 1;
  /// Limits for one call of `minimize`. The second is 5 / 4 of the first by default.
  std::int64_t max_iter = 20;
  std::optional<std::int64_t> max_eval = std::nullopt;
  /// It stops once no gradient is larger than the first, or no change than the second.
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  std::int64_t history_size = 100;
  /// Searches along each direction for a point that meets the strong Wolfe conditions. Without it,
  /// as by default in PyTorch, the loss can blow up.
  bool line_search = true;
};

/// Limited-memory BFGS, for smooth losses over a whole data set. It decides each move from the
/// loss's value, so it cannot be inside `compile`; it compiles the loss itself. Its state makes it
/// a module, for checkpoints.
class Lbfgs {
 public:
  explicit Lbfgs(Parameters module, const LbfgsOptions& options = {});

  /// Takes up to `max_iter` steps, and returns the loss before them. `loss` returns a scalar.
  template <class Fn>
  Tensor minimize(const Fn& loss) {
    const auto evaluate = compile([&] {
      return detail::use_gradients(loss, parameters_,
                                   [&](const Gradients& all, Tensor&) { keep(all); });
    });
    return run([&] { return evaluate(); });
  }

  WEFT_FIELDS(state_)
  static constexpr bool kNamesItsVariables = true;

 private:
  class Run;

  /// Lays the gradients end to end in the state.
  void keep(const Gradients& gradients);
  Tensor run(detail::FunctionRef<Tensor()> evaluate);

  std::vector<NamedVariable> parameters_, state_;
  LbfgsOptions options_;
};

}  // namespace weft::optim
