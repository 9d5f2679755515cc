#pragma once

#include <weft/optim/parameters.h>

#include <vector>

namespace weft::optim {

/// An exponential moving average of a module's variables, running statistics included. It is kept
/// in f32 at least. Its state makes it a module, for checkpoints.
class MovingAverage {
 public:
  explicit MovingAverage(Parameters module, double decay = 0.999);

  /// The first call copies the variables, and later ones blend them in. It can be part of a
  /// compiled step.
  void update();
  /// Puts the averages into a module with the same names.
  template <class Module>
  void copy_to(Module& module) const {
    write_into(named_variables(module));
  }

  WEFT_FIELDS(state_)
  static constexpr bool kNamesItsVariables = true;

 private:
  void write_into(const std::vector<NamedVariable>& variables) const;

  /// The state is an average for each source, and then whether they have begun.
  std::vector<NamedVariable> sources_, state_;
  double decay_;
};

}  // namespace weft::optim
