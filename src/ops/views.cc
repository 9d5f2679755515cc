#include <weft/ops/views.h>

#include <algorithm>

#include "core/axes.h"
#include "core/error.h"
#include "core/util.h"
#include "ops/support.h"

namespace weft {

Tensor reshape(const Tensor& x, Shape shape) {
  const Shape asked = shape;
  const auto open = std::ranges::find(asked, Dim(-1));
  if (open != asked.end()) {
    Dim& inferred = shape[static_cast<int>(open - asked.begin())];
    inferred = 1;
    if (const auto size = x.shape().numel().divided_by(shape.numel())) {
      inferred = *size;
    } else {
      fail("reshape", "cannot infer the -1 in {} from the shape {}", asked, x.shape());
    }
  }
  check_shape("reshape", shape);
  if (shape.numel() != x.shape().numel()) {
    fail("reshape", "the shapes {} and {} hold different numbers of elements", x.shape(), asked);
  }
  return shape == x.shape() ? x : ir::emit(ir::Reshape{std::move(shape)}, {x});
}

Tensor flatten(const Tensor& x, Axis first, Axis last) {
  const Shape shape = x.rank() == 0 ? Shape{1} : x.shape();
  const int begin = resolve_axis("flatten", first, shape);
  const int end = resolve_axis("flatten", last, shape) + 1;
  if (begin >= end) {
    fail("flatten", "axis {} comes after axis {} in the shape {}", first.value, last.value, shape);
  }
  return reshape(x, subshape(shape, 0, begin) + Shape{subshape(shape, begin, end).numel()} +
                        subshape(shape, end, shape.rank()));
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  const std::vector<int> chosen = resolve_axes("squeeze", axes, x.shape());
  std::vector<Dim> kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool named = std::ranges::count(chosen, axis) != 0;
    const Dim& size = x.shape()[axis];
    if (named && size != 1 && axes.list) {
      fail("squeeze", "axis {} of the shape {} does not have size 1", axis, x.shape());
    }
    if (!named || size != 1) kept.push_back(size);
  }
  return reshape(x, std::move(kept));
}

Tensor unsqueeze(const Tensor& x, Axis axis) {
  std::vector<Dim> dims = x.shape().dims();
  dims.insert(dims.begin() + resolve_axis("unsqueeze", axis, x.shape(), 1), 1);
  return reshape(x, std::move(dims));
}

Tensor permute(const Tensor& x, const Axes& order) {
  AxisOrder axes = resolve_axes("permute", order, x.shape());
  if (std::ssize(axes) != x.rank()) {
    fail("permute", "[{}] does not list every axis of the shape {}", fmt::join(axes, ", "),
         x.shape());
  }
  return std::ranges::is_sorted(axes) ? x : ir::emit(ir::Permute{std::move(axes)}, {x});
}

Tensor transpose(const Tensor& x, Axis a, Axis b) {
  AxisOrder axes = row_major_order(x.rank());
  std::swap(axes[resolve_axis("transpose", a, x.shape())],
            axes[resolve_axis("transpose", b, x.shape())]);
  return permute(x, axes);
}

Tensor transpose(const Tensor& x) { return x.rank() < 2 ? x : transpose(x, -2, -1); }

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  check_shape("broadcast_to", shape);
  if (broadcast_shapes("broadcast_to", x.shape(), shape) != shape) {
    fail("broadcast_to", "the shape {} does not broadcast to {}", x.shape(), shape);
  }
  return ir::emit(ir::Broadcast{shape}, {x});
}

Tensor slice(const Tensor& x, Axis axis, std::optional<std::int64_t> start,
             std::optional<std::int64_t> stop, std::int64_t step) {
  const int along = resolve_axis("slice", axis, x.shape());
  if (step == 0) fail("slice", "the step along axis {} of {} is 0", along, x.shape());
  if (x.shape()[along].is_named())
    fail("slice", "axis {} of {} has a named size", along, x.shape());
  const std::int64_t size = x.size(along);
  step = std::clamp(step, -size - 1, size + 1);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = lowest + size;
  const auto bound = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  const std::int64_t first = start ? bound(*start) : step > 0 ? lowest : highest;
  const std::int64_t end = stop ? bound(*stop) : step > 0 ? highest : lowest;
  const std::int64_t distance = std::max<std::int64_t>(step > 0 ? end - first : first - end, 0);

  ir::Slice op{Extents(x.rank(), 0), Extents(x.rank(), 1), x.shape()};
  op.shape[along] = ceil_div(distance, std::abs(step));
  op.start[along] = distance > 0 ? first : 0;
  op.step[along] = step;
  return step == 1 && op.shape == x.shape() ? x : ir::emit(std::move(op), {x});
}

}  // namespace weft
