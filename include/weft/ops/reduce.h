#pragma once

#include <weft/tensor.h>

#include <optional>

namespace weft {

struct ReduceOptions {
  /// Keeps each reduced axis, with size 1.
  bool keepdims = false;
};

/// The sum; 0 over nothing. Integers and bools widen to 64 bits.
Tensor sum(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The mean; NaN over nothing. Integers and bools give f32.
Tensor mean(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The largest element; NaN if any is. Ties share its gradient equally.
Tensor amax(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The smallest element; NaN if any is. Ties share its gradient equally.
Tensor amin(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The i64 position of the first largest element along an axis, or by default in all of x.
Tensor argmax(const Tensor& x, std::optional<Axis> axis = {}, const ReduceOptions& options = {});

}  // namespace weft
