#include "ops/promotion.h"
#include "ops/windows.h"

namespace weft {
namespace {

using ir::Conv;
using ops::kFirstSpatialAxis;

ir::Window window_of(const Tensor& weight, const auto& options) {
  return ops::make_window(weight.rank() - kFirstSpatialAxis,
                          subshape(weight.shape(), kFirstSpatialAxis, weight.rank()).sizes(),
                          options.stride, options.dilation, options.padding);
}

void check_weight(const Tensor& x, const Tensor& weight, std::int64_t groups, bool transposed) {
  if (groups < 1) fail("conv", "groups must be at least 1, but is {}", groups);
  const bool fits = weight.rank() == x.rank() && weight.shape()[0].divided_by(groups) &&
                    x.shape()[1] == (transposed ? weight.shape()[0] : weight.shape()[1] * groups);
  if (fits) return;
  fail("conv",
       "the input {} does not fit the weight {}, which is [{} / groups, ...], with groups = {}",
       x.shape(), weight.shape(), transposed ? "in, out" : "out, in", groups);
}

Tensor apply(const Conv& conv, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (bias.defined() && bias.shape() != Shape{conv.shape[1]})
    fail("conv", "the bias {} does not fit the weight {}", bias.shape(), weight.shape());
  const DType dtype = ops::promote_dtypes(x.dtype(), weight.dtype());
  ops::refuse_bool(cast(x, dtype));
  // Narrow floats are rounded once, after the bias.
  const Tensor y =
      ir::emit(conv, {ops::widened(cast(x, dtype)), ops::widened(cast(weight, dtype))});
  if (!bias.defined()) return cast(y, dtype);
  return cast(y + broadcast_left(unsqueeze(bias, 0), y.shape()),
              ops::promote_dtypes(dtype, bias.dtype()));
}

Tensor convolve(const char* name, int axes, const Tensor& x, const Tensor& weight,
                const Tensor& bias, const ConvOptions& options) {
  const Blame op(name);
  ops::check_images(x, axes);
  check_weight(x, weight, options.groups, false);
  const ir::Window window = window_of(weight, options);
  const Shape shape = with_size(ops::windows_in(x.shape(), window), 1, weight.shape()[0]);
  return apply({Conv::forward, window, shape, options.groups}, x, weight, bias);
}

Tensor convolve_back(const char* name, int axes, const Tensor& x, const Tensor& weight,
                     const Tensor& bias, const ConvTransposeOptions& options) {
  const Blame op(name);
  ops::check_images(x, axes);
  check_weight(x, weight, options.groups, true);
  const ir::Window window = window_of(weight, options);
  const Extents extra = ops::per_axis("output padding", options.output_padding, axes, 0);
  Shape shape = with_size(x.shape(), 1, weight.shape()[1] * options.groups);
  for (int i = 0; i < axes; ++i) {
    if (extra[i] >= std::max(window.stride[i], window.dilation[i]))
      op.fail("the output padding ({}) must be less than the stride or the dilation",
              fmt::join(extra, ", "));
    const std::int64_t windows = x.size(kFirstSpatialAxis + i);
    const std::int64_t size =
        ((windows - 1) * window.stride[i]) + window.reach(i) + extra[i] - (2 * window.padding[i]);
    if (windows == 0 || size < 1)
      op.fail("the input {} with padding ({}) leaves no output", x.shape(),
              fmt::join(window.padding, ", "));
    shape[kFirstSpatialAxis + i] = size;
  }
  return apply({Conv::input_grad, window, shape, options.groups}, x, weight, bias);
}

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve("conv1d", 1, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve("conv2d", 2, x, weight, bias, options);
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve("conv3d", 3, x, weight, bias, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_back("conv_transpose1d", 1, x, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_back("conv_transpose2d", 2, x, weight, bias, options);
}

Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_back("conv_transpose3d", 3, x, weight, bias, options);
}

}  // namespace weft
