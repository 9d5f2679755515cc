#pragma once

#include <weft/tensor.h>

#include <cstdint>

namespace weft::models {

struct Resizing {
  std::int64_t size;
  /// Only this many pixels, from the middle, are made.
  std::int64_t kept;
  bool is_cubic;
};

/// Resizes axis 0 or 1 of u8 [height, width, channels]. As in Pillow, on whose pictures models are
/// trained, the filter widens when it shrinks a picture, so that nothing aliases.
Tensor resize_axis(const Tensor& picture, int axis, const Resizing& to);

}  // namespace weft::models
