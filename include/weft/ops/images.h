#pragma once

// Images are [batch, channels, spatial axes...].

#include <weft/tensor.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace weft {

/// One number for each spatial axis, or one for all of them.
struct PerAxis {
  template <Integer T>
  PerAxis(T all) : values{static_cast<std::int64_t>(all)} {}
  template <Integer... T>
    requires(sizeof...(T) > 1)
  PerAxis(T... each) : values{static_cast<std::int64_t>(each)...} {}
  PerAxis(std::vector<std::int64_t> each) : values(std::move(each)) {}

  std::vector<std::int64_t> values;
};

struct ConvOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
};

/// Cross-correlates x with weight [out, in / groups, width], and adds any bias [out].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});
/// Cross-correlates x with weight [out, in / groups, height, width], and adds any bias [out].
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});
/// Cross-correlates x with weight [out, in / groups, depth, height, width], and adds any bias
/// [out].
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});

struct ConvTransposeOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  /// Added to the far end of each axis of the result. Less than the stride or the dilation.
  PerAxis output_padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
};

/// The adjoint of `conv1d`, with weight [in, out / groups, width].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
/// The adjoint of `conv2d`, with weight [in, out / groups, height, width].
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
/// The adjoint of `conv3d`, with weight [in, out / groups, depth, height, width].
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});

struct UnfoldOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
};

/// Each window of an image as a column (im2col): [batch, channels * taps, windows].
Tensor unfold(const Tensor& x, const PerAxis& window, const UnfoldOptions& options = {});
/// The adjoint of `unfold` (col2im): adds the columns into 2-D images of this size, or as listed.
Tensor fold(const Tensor& columns, const PerAxis& size, const PerAxis& window,
            const UnfoldOptions& options = {});

struct MaxPoolOptions {
  /// The window's size by default.
  std::optional<PerAxis> stride = std::nullopt;
  /// At most half the window.
  PerAxis padding = 0;
  PerAxis dilation = 1;
  /// Keeps a last window that hangs over the end.
  bool ceil_mode = false;
};

/// The largest element of each window; NaN if any is. The first of equals gets the gradient.
Tensor max_pool1d(const Tensor& x, const PerAxis& window, const MaxPoolOptions& options = {});
/// The largest element of each window; NaN if any is. The first of equals gets the gradient.
Tensor max_pool2d(const Tensor& x, const PerAxis& window, const MaxPoolOptions& options = {});
/// The largest element of each window; NaN if any is. The first of equals gets the gradient.
Tensor max_pool3d(const Tensor& x, const PerAxis& window, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  /// The window's size by default.
  std::optional<PerAxis> stride = std::nullopt;
  /// At most half the window.
  PerAxis padding = 0;
  /// Keeps a last window that hangs over the end. The overhang is never counted.
  bool ceil_mode = false;
  bool count_include_pad = true;
};

/// The mean of each window.
Tensor avg_pool1d(const Tensor& x, const PerAxis& window, const AvgPoolOptions& options = {});
/// The mean of each window.
Tensor avg_pool2d(const Tensor& x, const PerAxis& window, const AvgPoolOptions& options = {});
/// The mean of each window.
Tensor avg_pool3d(const Tensor& x, const PerAxis& window, const AvgPoolOptions& options = {});

/// The largest element of each of the windows that divide x into this size.
Tensor adaptive_max_pool1d(const Tensor& x, const PerAxis& size);
/// The largest element of each of the windows that divide x into this size.
Tensor adaptive_max_pool2d(const Tensor& x, const PerAxis& size);
/// The largest element of each of the windows that divide x into this size.
Tensor adaptive_max_pool3d(const Tensor& x, const PerAxis& size);
/// The mean of each of the windows that divide x into this size.
Tensor adaptive_avg_pool1d(const Tensor& x, const PerAxis& size);
/// The mean of each of the windows that divide x into this size.
Tensor adaptive_avg_pool2d(const Tensor& x, const PerAxis& size);
/// The mean of each of the windows that divide x into this size.
Tensor adaptive_avg_pool3d(const Tensor& x, const PerAxis& size);

/// `linear` is bilinear or trilinear as x requires. `nearest` takes the element at floor(i * in /
/// out), and `nearest_exact` the one whose centre is nearest.
enum class Interpolation : std::uint8_t { nearest, nearest_exact, linear, cubic };

struct InterpolateOptions {
  Interpolation mode = Interpolation::nearest;
  /// For linear and cubic: the centres of the corner elements coincide.
  bool align_corners = false;
};

/// Resizes the spatial axes to this size.
Tensor interpolate(const Tensor& x, const PerAxis& size, const InterpolateOptions& options = {});

}  // namespace weft
