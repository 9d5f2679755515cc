#pragma once

#include <weft/grad.h>
#include <weft/module.h>

#include <string_view>

namespace weft::detail {

/// The power of two that keeps gradients within f16's range. It is 1 under any other precision, and
/// then nothing here reads or writes its state.
class LossScale {
 public:
  /// How the state's name ends. It is zeros until it is used, and until then files leave it out.
  static constexpr std::string_view kName = "weft.loss_scale";

  LossScale();

  static bool is_needed();
  double value() const;
  Tensor scaled(const Tensor& loss) const;
  /// Divides the scale out, and then adapts it. If any gradient is not finite, all become NaN,
  /// which no clipping can hide. Returns whether they were finite, or under another precision, no
  /// tensor.
  Tensor unscale(Gradients& gradients);

  NamedVariable state() const { return {std::string(kName), state_.share()}; }

 private:
  Tensor current() const;
  void adapt(const Tensor& was_finite);

  /// The scale, and how many steps have gone well since it changed.
  Variable state_;
};

/// A bool scalar.
Tensor all_finite(const Gradients& gradients);

}  // namespace weft::detail
