#include <array>
#include <limits>

#include "ops/fused.h"
#include "ops/support.h"

namespace weft {
namespace {

using ir::Fused;
using ops::kKeepDims;

std::vector<int> axes_of(const Fused& op) {
  std::vector<int> axes = row_major_order(op.shape.rank());
  const bool is_batch = op.kind == Fused::batch_norm;
  axes.erase(axes.begin() + (is_batch ? 1 : 0), axes.begin() + (is_batch ? 2 : op.axis));
  return axes;
}

Tensor first_along(const Tensor& x, const std::vector<int>& axes) {
  Tensor first = stop_gradient(x);
  for (const int axis : axes) {
    const bool may_be_empty = x.shape()[axis].is_named() || x.shape()[axis] == 0;
    first = may_be_empty ? amax(first, axis, kKeepDims) : slice(first, axis, 0, 1);
  }
  return first;
}

Tensor expand_norm(const Fused& op, ops::Inputs in) {
  return ops::rounded_once(in[0], [&](const Tensor& x) {
    const ops::Standardized parts(op, std::array{x, in[1]});
    // A batch norm's factor and weight are both for whole channels, and so can meet first.
    const Tensor y = op.kind == Fused::batch_norm ? parts.deviation * (parts.factor * in[2])
                                                  : parts.deviation * parts.factor * in[2];
    return parts.centres ? y + in[3] : y;
  });
}

Tensor expand_norm_grad(const Fused& op, ops::Inputs in) {
  const ops::Standardized parts(op, in);
  return parts.pull_back(in[3] * in[2]) * parts.factor;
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

Fused ops::norm_grad_op(const Fused& norm) {
  return {norm.kind == Fused::layer_norm ? Fused::layer_norm_grad : Fused::rms_norm_grad,
          expand_norm_grad, norm.shape, norm.axis};
}

ops::Standardized::Standardized(const Fused& norm, Inputs inputs)
    : centres(norm.kind != Fused::rms_norm && norm.kind != Fused::rms_norm_grad),
      axes(axes_of(norm)),
      deviation(inputs[0]) {
  if (centres) {
    // Taking off one element first keeps a large mean from swamping the spread.
    const Tensor first = first_along(inputs[0], axes), near_zero = inputs[0] - first;
    const Tensor rest = weft::mean(near_zero, axes, kKeepDims);
    mean = first + rest;
    deviation = near_zero - rest;
  }
  variance = weft::mean(square(deviation), axes, kKeepDims);
  factor = rsqrt(variance + inputs[1]);
}

Tensor ops::Standardized::total(const Tensor& x) const { return sum(x, axes, kKeepDims); }

Tensor ops::Standardized::pull_back(const Tensor& gradient) const {
  const Tensor along = weft::mean(gradient * deviation, axes, kKeepDims) * square(factor);
  const Tensor across = gradient - deviation * along;
  return centres ? across - weft::mean(gradient, axes, kKeepDims) : across;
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
  const Tensor mean = per_channel("running mean", stop_gradient(running_mean), x, 0),
               variance = per_channel("running variance", stop_gradient(running_var), x, 1);
  if (mode == nn::eval)
    return cast((v - mean) * (weight * rsqrt(variance + options.eps)) + bias, x.dtype());

  const Shape samples = with_size(x.shape(), 1, 1);
  if (samples.numel() == 1)
    op.fail("training needs more than one value in each channel, but the input is {}", x.shape());
  const Fused fused = ops::norm_op(Fused::batch_norm, x.shape(), 1);
  const std::vector inputs{v, ops::number(options.eps, v.dtype()), weight, bias};
  const ops::Standardized parts(fused, inputs);
  const Tensor count = ops::count_of(samples, v.dtype());
  transaction([&] {
    blend_into(running_mean, parts.mean, count, options.momentum);
    blend_into(running_var, parts.variance * count / (count - 1), count, options.momentum);
    return std::vector<Tensor>();
  });
  return cast(ir::emit(fused, inputs), x.dtype());
}

}  // namespace weft
