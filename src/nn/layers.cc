#include <weft/nn.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>

#include "core/error.h"

namespace weft::nn {
namespace {

/// Uniform within 1 / sqrt(inputs to each output).
Variable initial(const Shape& shape, const Shape& weight_shape) {
  const std::int64_t weights = weight_shape.numel().value();
  const double bound =
      weights == 0
          ? 0
          : std::sqrt(static_cast<double>(weight_shape[0].value()) / static_cast<double>(weights));
  return Variable(uniform(shape, {.low = -bound, .high = bound}));
}

Variable initial_weight(std::string_view layer, const Shape& shape) {
  for (const std::int64_t size : shape.sizes()) {
    if (size < 0) fail(layer, "its weight would be {}, which has a negative size", shape);
  }
  return initial(shape, shape);
}

std::optional<Variable> initial_bias(bool wanted, const Shape& weight_shape) {
  if (!wanted) return std::nullopt;
  return initial({weight_shape[0]}, weight_shape);
}

Shape filter_shape(std::int64_t in, std::int64_t out, const PerAxis& kernel, std::int64_t groups) {
  if (groups < 1 || in % groups != 0 || out % groups != 0)
    fail("Conv2d", "{} and {} channels do not divide into {} groups", in, out, groups);
  if (kernel.values.empty() || kernel.values.size() > 2)
    fail("Conv2d", "the kernel size ({}) needs one number, or 2", fmt::join(kernel.values, ", "));
  return {out, in / groups, kernel.values.front(), kernel.values.back()};
}

Tensor value_if_any(const std::optional<Variable>& variable) {
  return variable ? variable->value() : Tensor();
}

}  // namespace

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options)
    : weight(initial_weight("Linear", {out_features, in_features})),
      bias(initial_bias(options.bias, weight.shape())) {}

Tensor Linear::operator()(const Tensor& x) const { return linear(x, weight, value_if_any(bias)); }

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
               const Conv2dOptions& options)
    : weight(initial_weight("Conv2d",
                            filter_shape(in_channels, out_channels, kernel_size, options.groups))),
      bias(initial_bias(options.bias, weight.shape())),
      window{options.stride, options.padding, options.dilation, options.groups} {}

Tensor Conv2d::operator()(const Tensor& x) const {
  return conv2d(x, weight, value_if_any(bias), window);
}

}  // namespace weft::nn
