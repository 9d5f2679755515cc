#include <weft/grad.h>
#include <weft/ops/reduce.h>

#include <algorithm>

#include "core/axes.h"
#include "core/error.h"
#include "ops/support.h"

namespace weft {
namespace {

using ir::Reduce;

Tensor reduce(Reduce::Kind kind, const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  Reduce op{kind, {}};
  op.axes = resolve_axes(op.name(), axes, x.shape());
  if (op.axes.empty()) return x;
  std::ranges::sort(op.axes);
  const Tensor kept = ir::emit(op, {x});
  return options.keepdims ? kept : squeeze(kept, op.axes);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  if (!is_floating(x.dtype())) {
    return reduce(Reduce::sum, x.dtype() == DType::u64 ? x : cast(x, DType::i64), axes, options);
  }
  const Tensor wide = cast(x, ops::accumulation_dtype(x.dtype()));
  return cast(reduce(Reduce::sum, wide, axes, options), x.dtype());
}

Tensor mean(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  std::vector<Dim> reduced;
  for (const int axis : resolve_axes("mean", axes, x.shape())) reduced.push_back(x.shape()[axis]);
  const Tensor values = ops::to_floating(x);
  const DType wide = ops::accumulation_dtype(values.dtype());
  return cast(sum(cast(values, wide), axes, options) / ops::count_of(reduced, wide),
              values.dtype());
}

Tensor amax(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return reduce(Reduce::amax, x, axes, options);
}

Tensor amin(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return reduce(Reduce::amin, x, axes, options);
}

Tensor argmax(const Tensor& x, std::optional<Axis> axis, const ReduceOptions& options) {
  if (!axis) {
    const Tensor position = argmax(flatten(x), 0);
    return options.keepdims ? reshape(position, std::vector<Dim>(x.rank(), 1)) : position;
  }
  const int along = resolve_axis("argmax", *axis, x.shape());
  const Dim& size = x.shape()[along];
  if (size == 0) fail("argmax", "axis {} of the shape {} is empty", along, x.shape());
  // f32 counts exactly up to 2^24, and has the fastest kernels.
  const DType counter = size.factor() <= (1 << 24) && !size.is_named() ? DType::f32 : DType::i64;
  const Tensor values = stop_gradient(x);
  const Tensor wins = maximum(values == amax(values, along, {.keepdims = true}), values != values);
  const Tensor candidates =
      where(wins, ops::positions_along(x.shape(), along, counter), ops::count_of({size}, counter));
  return cast(amin(candidates, along, options), DType::i64);
}

Tensor ops::sum_to(const Tensor& x, const Shape& shape) {
  const int added = x.rank() - shape.rank();
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool repeated = axis < added || shape[axis - added] == 1;
    if (repeated && x.shape()[axis] != 1) axes.push_back(axis);
  }
  return reshape(sum(x, axes, {.keepdims = true}), shape);
}

}  // namespace weft
