#include <algorithm>
#include <limits>

#include "ops/support.h"

namespace weft {
namespace {

using ir::Fused;
using ir::Reduce;
using ops::kKeepDims;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<int> sorted_axes(const Tensor& x, const Axes& axes) {
  std::vector<int> sorted = resolve_axes("reduce", axes, x.shape());
  std::ranges::sort(sorted);
  return sorted;
}

Shape reduced_sizes(const Tensor& x, const Axes& axes) {
  return map_each(sorted_axes(x, axes), [&](int axis) { return x.shape()[axis]; });
}

Tensor as_asked(const Tensor& x, const ReduceOptions& options) {
  return cast(x, options.dtype.value_or(x.dtype()));
}

Tensor reduce(Reduce::Kind kind, const Tensor& x, const Axes& axes, bool keepdims) {
  const Reduce op{kind, sorted_axes(x, axes)};
  if (op.axes.empty()) return x;
  const Tensor kept = ir::emit(op, {x});
  return keepdims ? kept : squeeze(kept, op.axes);
}

/// `combine` of x in a dtype that is wide enough, and then in the result's.
template <class Combine>
Tensor accumulate(const Tensor& x, std::optional<DType> dtype, const Combine& combine) {
  const DType result =
      dtype.value_or(is_floating(x.dtype()) || x.dtype() == DType::u64 ? x.dtype() : DType::i64);
  const DType wide = result == DType::boolean ? DType::i64 : ops::accumulation_dtype(result);
  return cast(combine(cast(cast(x, result), wide)), result);
}

Tensor cumulate(ir::Cumulate::Kind kind, const Tensor& x, Axis axis, std::optional<DType> dtype) {
  if (x.rank() == 0) return reshape(cumulate(kind, flatten(x), axis, dtype), {});
  const ir::Cumulate op{kind, resolve_axis("cumulate", axis, x.shape())};
  return accumulate(x, dtype, [&](const Tensor& v) { return ir::emit(op, {v}); });
}

Tensor expand_position(const Fused& op, ops::Inputs in) {
  const Tensor x = stop_gradient(in[0]);
  const Dim& size = x.shape()[op.axis];
  const DType counter = ops::counter_for(size);
  const Tensor best =
      reduce(op.kind == Fused::argmax ? Reduce::amax : Reduce::amin, x, op.axis, true);
  const Tensor candidates =
      where((x == best) | isnan(x), ops::positions_along(x.shape(), op.axis, counter),
            ops::count_of({size}, counter));
  return cast(amin(candidates, op.axis, kKeepDims), DType::i64);
}

Tensor position_of(Fused::Kind kind, const Tensor& x, const Axes& axes,
                   const ReduceOptions& options) {
  const std::vector<int> chosen = sorted_axes(x, axes);
  Shape kept = x.shape();
  for (const int axis : chosen) kept[axis] = 1;
  if (reduced_sizes(x, axes).numel() == 0)
    fail("reduce", "the shape {} is empty along the axes [{}]", x.shape(), fmt::join(chosen, ", "));
  const Tensor wide = ops::widened(as_asked(x, options));
  const Tensor values = chosen.size() == 1 ? wide : ops::merge_last(wide, chosen);
  const int axis = chosen.size() == 1 ? chosen[0] : values.rank() - 1;
  const Tensor found = reshape(
      ir::emit(Fused{kind, expand_position, with_size(values.shape(), axis, 1), axis}, {values}),
      kept);
  return options.keepdims ? found : squeeze(found, chosen);
}

/// x to a power, with 0 and a gradient of 0 where x is 0.
Tensor power_or_zero(const Tensor& x, double power) {
  const Tensor is_zero = x == 0;
  return where(is_zero, 0, pow(where(is_zero, 1, x), power));
}

Tensor variance(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const Tensor squares =
      sum(square(x - mean(x, axes, kKeepDims)), axes, {.keepdims = options.keepdims});
  return squares / relu(ops::count_of(reduced_sizes(x, axes), x.dtype()) - options.ddof);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("sum");
  return accumulate(x, options.dtype, [&](const Tensor& v) {
    return reduce(Reduce::sum, v, axes, options.keepdims);
  });
}

Tensor prod(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("prod");
  return accumulate(x, options.dtype, [&](const Tensor& v) {
    return reduce(Reduce::prod, v, axes, options.keepdims);
  });
}

Tensor mean(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("mean");
  return ops::rounded_once(as_asked(x, options), [&](const Tensor& v) {
    return sum(v, axes, {.keepdims = options.keepdims}) /
           ops::count_of(reduced_sizes(x, axes), v.dtype());
  });
}

Tensor amax(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("amax");
  return reduce(Reduce::amax, as_asked(x, options), axes, options.keepdims);
}

Tensor amin(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("amin");
  return reduce(Reduce::amin, as_asked(x, options), axes, options.keepdims);
}

Tensor any(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("any");
  return reduce(Reduce::amax, cast(as_asked(x, options), DType::boolean), axes, options.keepdims);
}

Tensor all(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("all");
  return reduce(Reduce::amin, cast(as_asked(x, options), DType::boolean), axes, options.keepdims);
}

Tensor logsumexp(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("logsumexp");
  return ops::rounded_once(as_asked(x, options), [&](const Tensor& v) {
    const Tensor largest = stop_gradient(amax(v, axes, kKeepDims));
    const Tensor shift = where(isinf(largest), 0, largest);
    const Tensor kept = log(sum(exp(v - shift), axes, kKeepDims)) + shift;
    return options.keepdims ? kept : squeeze(kept, sorted_axes(x, axes));
  });
}

Tensor argmax(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("argmax");
  return position_of(Fused::argmax, x, axes, options);
}

Tensor argmin(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Blame op("argmin");
  return position_of(Fused::argmin, x, axes, options);
}

Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const Blame op("var");
  return ops::rounded_once(x, [&](const Tensor& v) { return variance(v, axes, options); });
}

Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const Blame op("stddev");
  return ops::rounded_once(
      x, [&](const Tensor& v) { return power_or_zero(variance(v, axes, options), 0.5); });
}

Tensor norm(const Tensor& x, const Axes& axes, const NormOptions& options) {
  const Blame op("norm");
  const double p = options.p;
  if (std::isnan(p)) op.fail("p is NaN");
  const ReduceOptions keeping{.keepdims = options.keepdims};
  return ops::rounded_once(x, [&](const Tensor& v) {
    if (p == 0) return sum(cast(v != 0, v.dtype()), axes, keeping);
    if (p == 1) return sum(abs(v), axes, keeping);
    if (p == kInfinity) return relu(amax(abs(v), axes, keeping));
    if (p == -kInfinity) return amin(abs(v), axes, keeping);
    const Tensor powers = p == 2           ? square(v)
                          : p > 0 && p < 1 ? power_or_zero(abs(v), p)
                                           : pow(abs(v), p);
    return power_or_zero(sum(powers, axes, keeping), 1 / p);
  });
}

Tensor cumsum(const Tensor& x, Axis axis, std::optional<DType> dtype) {
  const Blame op("cumsum");
  return cumulate(ir::Cumulate::sum, x, axis, dtype);
}

Tensor cumprod(const Tensor& x, Axis axis, std::optional<DType> dtype) {
  const Blame op("cumprod");
  return cumulate(ir::Cumulate::prod, x, axis, dtype);
}

Tensor ops::sum_to(const Tensor& x, const Shape& shape) {
  const int added = x.rank() - shape.rank();
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool repeated = axis < added || shape[axis - added] == 1;
    if (repeated && x.shape()[axis] != 1) axes.push_back(axis);
  }
  return reshape(axes.empty() ? x : sum(x, axes, kKeepDims), shape);
}

Tensor ops::merge_last(const Tensor& x, const std::vector<int>& axes) {
  AxisOrder order = row_major_order(x.rank());
  const auto first_merged = std::ranges::stable_partition(order, [&](int axis) {
                              return std::ranges::count(axes, axis) == 0;
                            }).begin();
  const Tensor moved = permute(x, order);
  const auto kept = static_cast<int>(first_merged - order.begin());
  return reshape(moved, subshape(moved.shape(), 0, kept) +
                            Shape{subshape(moved.shape(), kept, x.rank()).numel()});
}

}  // namespace weft
