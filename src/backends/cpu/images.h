#pragma once

#include "backends/cpu/kernels.h"

namespace weft::cpu {

/// The sizes and strides of [batch, channels, height, width].
struct Images {
  explicit Images(const Layout& layout) {
    std::ranges::copy(layout.shape, shape.begin());
    std::ranges::copy(layout.strides, strides.begin());
  }

  bool has(int64_t row, int64_t column) const {
    return row >= 0 && row < shape[2] && column >= 0 && column < shape[3];
  }
  int64_t at(int64_t image, int64_t row, int64_t column) const {
    return (image * strides[0]) + (row * strides[2]) + (column * strides[3]);
  }

  std::array<int64_t, 4> shape{}, strides{};
};

/// A tile's first result.
struct Corner {
  int64_t image, row, column;
};

}  // namespace weft::cpu
