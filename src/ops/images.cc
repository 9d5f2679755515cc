#include <weft/ops/images.h>

#include <algorithm>

#include "core/axes.h"
#include "core/error.h"
#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {
namespace {

constexpr int kFirstSpatialAxis = 2;

Extents extents(Size2d size) { return {size.height, size.width}; }

/// One value for every axis of an image batch, given those of the spatial axes.
Extents for_all_axes(std::int64_t batch_and_channels, Extents spatial) {
  spatial.insert(spatial.begin(), kFirstSpatialAxis, batch_and_channels);
  return spatial;
}

void check_images(std::string_view op, const Tensor& x) {
  if (x.rank() != 4) fail(op, "the input {} is not [batch, channels, height, width]", x.shape());
  if (subshape(x.shape(), kFirstSpatialAxis, x.rank()).is_named()) {
    fail(op, "the height and width of {} cannot be named", x.shape());
  }
}

void check_setting(std::string_view op, const char* name, const Extents& values, int lowest) {
  constexpr std::int64_t kHighest = 1 << 24;
  if (std::ranges::min(values) >= lowest && std::ranges::max(values) <= kHighest) return;
  fail(op, "the {} ({}) must be from {} to {}", name, fmt::join(values, ", "), lowest, kHighest);
}

/// The shape of x with each spatial size replaced by the number of windows along it.
Shape windows_in(std::string_view op, const Tensor& x, const ir::Window& window) {
  check_setting(op, "window", window.size, 1);
  check_setting(op, "stride", window.stride, 1);
  check_setting(op, "dilation", window.dilation, 1);
  check_setting(op, "padding", window.padding, 0);
  Shape shape = ops::padded_shape(x.shape(), window.padding);
  for (int i = 0; i < window.rank(); ++i) {
    Dim& size = shape[kFirstSpatialAxis + i];
    const std::int64_t reach = ((window.size[i] - 1) * window.dilation[i]) + 1;
    if (size.value() < reach) {
      fail(op, "the window ({}) with dilation ({}) does not fit in the input {} with padding ({})",
           fmt::join(window.size, ", "), fmt::join(window.dilation, ", "), x.shape(),
           fmt::join(window.padding, ", "));
    }
    size = ((size.value() - reach) / window.stride[i]) + 1;
  }
  return shape;
}

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const Conv2dOptions& options) {
  check_images("conv2d", x);
  if (weight.rank() != 4 || weight.shape()[1] != x.shape()[1]) {
    fail("conv2d", "the input {} does not fit the weight {}, which is [out, in, height, width]",
         x.shape(), weight.shape());
  }
  const Dim& filters = weight.shape()[0];
  if (bias.defined() && bias.shape() != Shape{filters}) {
    fail("conv2d", "the bias {} does not fit the weight {}", bias.shape(), weight.shape());
  }
  const DType dtype = ops::promote_dtypes("conv2d", x.dtype(), weight.dtype());
  if (dtype == DType::boolean) fail("conv2d", "does not take {} and {}", x.type(), weight.type());
  const ir::Window window{{weight.size(2), weight.size(3)},
                          extents(options.stride),
                          extents(options.dilation),
                          extents(options.padding)};
  Shape shape = windows_in("conv2d", x, window);
  shape[1] = filters;
  const Tensor y =
      ir::emit(ir::Conv{ir::Conv::forward, window, shape}, {cast(x, dtype), cast(weight, dtype)});
  return bias.defined() ? y + reshape(bias, {filters, 1, 1}) : y;
}

Tensor max_pool2d(const Tensor& x, Size2d window, const Pool2dOptions& options) {
  check_images("max_pool2d", x);
  const ir::Window moves{
      extents(window), extents(options.stride.value_or(window)), {1, 1}, extents(options.padding)};
  const Shape shape = windows_in("max_pool2d", x, moves);
  for (int i = 0; i < moves.rank(); ++i) {
    if (2 * moves.padding[i] <= moves.size[i] && x.size(kFirstSpatialAxis + i) > 0) continue;
    fail("max_pool2d",
         "the padding ({}) of {} must be at most half the window ({}) and leave "
         "an element in each",
         fmt::join(moves.padding, ", "), x.shape(), fmt::join(moves.size, ", "));
  }
  return ir::emit(ir::MaxPool{moves, shape}, {x});
}

Shape ops::padded_shape(Shape shape, const Extents& padding) {
  for (std::size_t i = 0; i < padding.size(); ++i) {
    Dim& size = shape[kFirstSpatialAxis + static_cast<int>(i)];
    size = size.value() + (2 * padding[i]);
  }
  return shape;
}

Tensor ops::pad_images(const Tensor& x, const Extents& padding) {
  const ir::Pad pad{for_all_axes(0, padding), Extents(x.rank(), 1),
                    padded_shape(x.shape(), padding)};
  return pad.shape == x.shape() ? x : ir::emit(pad, {x});
}

Tensor ops::crop_images(const Tensor& x, const Extents& padding) {
  Extents removed = padding;
  for (std::int64_t& amount : removed) amount = -amount;
  return ir::emit(
      ir::Slice{for_all_axes(0, padding), Extents(x.rank(), 1), padded_shape(x.shape(), removed)},
      {x});
}

Tensor ops::pick_taps(const Tensor& x, const Tensor& taps, const ir::Window& window) {
  const Tensor padded = pad_images(x, window.padding);
  Tensor picked = zeros(taps.shape(), x.dtype());
  for (std::int64_t tap = 0; tap < product(window.size); ++tap) {
    const ir::Slice at_tap{for_all_axes(0, window.tap_position(tap)),
                           for_all_axes(1, window.stride), taps.shape()};
    picked = where(taps == tap, ir::emit(at_tap, {padded}), picked);
  }
  return picked;
}

}  // namespace weft
