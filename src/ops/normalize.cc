#include <limits>

#include "ops/fused.h"
#include "ops/support.h"

namespace weft {
namespace {

using ir::Fused;
using ops::kKeepDims;

/// x less its mean. Taking off one element first keeps a large mean from swamping the spread.
Tensor centred(const Tensor& x, const std::vector<int>& axes) {
  Tensor first = stop_gradient(x);
  for (const int axis : axes) {
    first = x.shape()[axis].is_named() ? amax(first, axis, kKeepDims) : slice(first, axis, 0, 1);
  }
  const Tensor near_zero = x - first;
  return near_zero - mean(near_zero, axes, kKeepDims);
}

Tensor expand_norm(const Fused& op, ops::Inputs in) {
  std::vector<int> axes = row_major_order(op.shape.rank());
  axes.erase(axes.begin(), axes.begin() + op.axis);
  return ops::rounded_once(in[0], [&](const Tensor& v) {
    const Tensor x = op.kind == Fused::layer_norm ? centred(v, axes) : v;
    const Tensor y = x * rsqrt(mean(square(x), axes, kKeepDims) + in[1]) * in[2];
    return op.kind == Fused::layer_norm ? y + in[3] : y;
  });
}

/// A weight or bias of this shape, or `neutral` if there is none.
Tensor parameter(const char* noun, const Tensor& given, const Shape& shape, const Tensor& x,
                 int neutral) {
  const DType dtype = ops::accumulation_dtype(x.dtype());
  if (!given.defined()) return broadcast_to(ops::literal(neutral, dtype), shape);
  if (given.shape() != shape)
    fail("normalize", "the {} {} must be {} for the input {}", noun, given.shape(), shape,
         x.shape());
  return cast(given, dtype);
}

Tensor over_last_axes(Fused::Kind kind, const Tensor& x, const Shape& normalized,
                      const NormalizeOptions& options) {
  ops::require_floating(x);
  const int first = x.rank() - normalized.rank();
  if (first < 0 || normalized.rank() == 0 || subshape(x.shape(), first, x.rank()) != normalized)
    fail("normalize", "the input {} does not end in the axes {}", x.shape(), normalized);
  return ops::rounded_once(x, [&](const Tensor& v) {
    std::vector inputs{v, ops::number(options.eps, v.dtype()),
                       parameter("weight", options.weight, normalized, x, 1)};
    if (kind == Fused::layer_norm)
      inputs.push_back(parameter("bias", options.bias, normalized, x, 0));
    return ir::emit(ops::norm_op(kind, x.shape(), first), std::move(inputs));
  });
}

void check_channels(const Tensor& x) {
  ops::require_floating(x);
  if (x.rank() < 2) fail("normalize", "the input {} is not [batch, channels, ...]", x.shape());
}

Tensor per_channel(const char* noun, const Tensor& given, const Tensor& x, int neutral) {
  const Dim& channels = x.shape()[1];
  return reshape(parameter(noun, given, {channels}, x, neutral),
                 with_size(std::vector<Dim>(x.rank(), 1), 1, channels));
}

/// A batch too small to have a variance, as a named size may turn out to be, changes nothing.
void blend_into(const Variable& running, const Tensor& latest, const Tensor& count,
                double momentum) {
  const Tensor blended =
      ops::widened(running) * (1 - momentum) + flatten(stop_gradient(latest)) * momentum;
  running.share().assign(where(count > 1, cast(blended, running.dtype()), running));
}

}  // namespace

Fused ops::norm_op(Fused::Kind kind, const Shape& shape, int first_axis) {
  return {kind, expand_norm, shape, first_axis};
}

Tensor layer_norm(const Tensor& x, const Shape& normalized, const NormalizeOptions& options) {
  const Blame op("layer_norm");
  return over_last_axes(Fused::layer_norm, x, normalized, options);
}

Tensor rms_norm(const Tensor& x, const Shape& normalized, const RmsNormOptions& options) {
  const Blame op("rms_norm");
  const double eps = x.dtype() == DType::f64 ? std::numeric_limits<double>::epsilon()
                                             : std::numeric_limits<float>::epsilon();
  return over_last_axes(Fused::rms_norm, x, normalized,
                        {.weight = options.weight, .eps = options.eps.value_or(eps)});
}

Tensor group_norm(const Tensor& x, std::int64_t groups, const NormalizeOptions& options) {
  const Blame op("group_norm");
  check_channels(x);
  const std::optional<Dim> channels = x.shape()[1].divided_by(groups);
  if (!channels) op.fail("the channels of {} do not divide into {} groups", x.shape(), groups);
  const Dim size = *channels * subshape(x.shape(), 2, x.rank()).numel();
  return ops::rounded_once(x, [&](const Tensor& v) {
    Tensor y =
        reshape(layer_norm(reshape(v, {x.shape()[0], groups, size}), {size}, {.eps = options.eps}),
                x.shape());
    if (options.weight.defined()) y = y * per_channel("weight", options.weight, x, 1);
    return options.bias.defined() ? y + per_channel("bias", options.bias, x, 0) : y;
  });
}

Tensor batch_norm(const Tensor& x, const Variable& running_mean, const Variable& running_var,
                  nn::Mode mode, const BatchNormOptions& options) {
  const Blame op("batch_norm");
  check_channels(x);
  const Tensor weight = per_channel("weight", options.weight, x, 1),
               bias = per_channel("bias", options.bias, x, 0);
  const Tensor v = ops::widened(x);
  Tensor deviation = v - per_channel("running mean", stop_gradient(running_mean), x, 0);
  Tensor variance = per_channel("running variance", stop_gradient(running_var), x, 1);
  if (mode == nn::train) {
    const Shape samples = with_size(x.shape(), 1, 1);
    if (samples.numel() == 1)
      op.fail("training needs more than one value in each channel, but the input is {}", x.shape());
    std::vector<int> axes = row_major_order(x.rank());
    axes.erase(axes.begin() + 1);
    deviation = centred(v, axes);
    variance = mean(square(deviation), axes, kKeepDims);
    const Tensor count = ops::count_of(samples, v.dtype());
    transaction([&] {
      blend_into(running_mean, mean(v, axes), count, options.momentum);
      blend_into(running_var, variance * count / (count - 1), count, options.momentum);
      return std::vector<Tensor>();
    });
  }
  return cast(deviation * (weight * rsqrt(variance + options.eps)) + bias, x.dtype());
}

}  // namespace weft
