#pragma once

// Images are [batch, channels, height, width].

#include <weft/tensor.h>

#include <cstdint>
#include <optional>

namespace weft {

/// A height and a width, or one number for both.
struct Size2d {
  template <Integer T>
  Size2d(T both) : Size2d(both, both) {}
  template <Integer H, Integer W>
  Size2d(H h, W w) : height(static_cast<std::int64_t>(h)), width(static_cast<std::int64_t>(w)) {}

  std::int64_t height;
  std::int64_t width;
};

struct Conv2dOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
};

/// Cross-correlates x with weight [out, in, height, width], and adds bias [out] if there is one.
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const Conv2dOptions& options = {});

struct Pool2dOptions {
  /// The window's size by default.
  std::optional<Size2d> stride = std::nullopt;
  /// At most half the window.
  Size2d padding = 0;
};

/// The largest element of each window; NaN if any is. The first of equals gets the gradient.
Tensor max_pool2d(const Tensor& x, Size2d window, const Pool2dOptions& options = {});

}  // namespace weft
