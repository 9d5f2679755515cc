// How Winograd's kernels cut a convolution into tiles, and transform the pixels under each.

#if defined(WEFT_WINOGRAD_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_WINOGRAD_TILES_INL_H_
#undef WEFT_WINOGRAD_TILES_INL_H_
#else
#define WEFT_WINOGRAD_TILES_INL_H_
#endif

#include "backends/cpu/gemm_tiles.h"
#include "backends/cpu/images.h"
#include "backends/cpu/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// Channels-last images, with zeros all around them.
class Bordered : public Images {
 public:
  Bordered(const Layout& layout, const Extents& padding)
      : Images(layout), top_(padding[0]), left_(padding[1]), zeros_(round_up(shape[1], kLanes)) {}

  /// The channels of the pixel that lies this far from a corner of the padded image.
  const float* pixel(const float* first, Corner corner, int64_t down, int64_t across) const {
    const int64_t row = corner.row + down - top_, column = corner.column + across - left_;
    return has(row, column) ? first + at(corner.image, row, column) : zeros_.data();
  }

  /// Transforms a square of kFrom pixels a side. The result for each tap lies `plane` after the
  /// last, in whole vectors.
  template <class Form, int kFrom>
  HWY_NOINLINE HWY_FLATTEN void transform(const float* first, Corner corner, int64_t channels,
                                          float* result, int64_t plane) const {
    const float* pixels[kFrom][kFrom];
    WEFT_UNROLL for (int i = 0; i < kFrom; ++i) WEFT_UNROLL for (int j = 0; j < kFrom; ++j)
        pixels[i][j] = pixel(first, corner, i, j);
    for_each_vector(channels, [&](int64_t channel, auto lanes) HWY_ATTR {
      float* to = result + channel;
      transform_square<Form, kFrom, Form::kPatch>(
          [&](int i, int j) HWY_ATTR { return lanes.load(pixels[i][j] + channel); },
          [&](int /*i*/, const auto& row) HWY_ATTR {
            WEFT_UNROLL for (int j = 0; j < Form::kPatch; ++j, to += plane) store(row[j], to);
          });
    });
  }

 private:
  int64_t top_, left_;
  std::vector<float> zeros_;
};

/// The squares of this side that cover a batch of results.
template <int kSide>
class TileGrid {
 public:
  explicit TileGrid(const Extents& shape)
      : images_(shape[0]), down_(ceil_div(shape[2], kSide)), across_(ceil_div(shape[3], kSide)) {}

  int64_t count() const { return images_ * down_ * across_; }

  /// Calls `visit(number within the range, corner)`.
  void for_each(Range tiles, const auto& visit) const {
    Corner at{tiles.begin / (down_ * across_), tiles.begin / across_ % down_ * kSide,
              tiles.begin % across_ * kSide};
    for (int64_t i = 0; i < tiles.size(); ++i) {
      visit(i, at);
      at.column += kSide;
      if (at.column == across_ * kSide) at = {at.image, at.row + kSide, 0};
      if (at.row == down_ * kSide) at = {at.image + 1, 0, 0};
    }
  }

 private:
  int64_t images_, down_, across_;
};

/// One row's products for all taps lie together, each with room for the widest panel.
inline constexpr int64_t kProductStep = ((kRegisters / 8) + 1) * kLanes;
template <class Form>
inline constexpr int64_t kProductRow = (Form::kPatch * Form::kPatch * kProductStep) + kLine;

/// 0, step, 2 step and so on: a table for the microkernel.
inline std::vector<int64_t> multiples(int64_t count, int64_t step) {
  std::vector<int64_t> table(count);
  for (int64_t i = 0; i < count; ++i) table[i] = i * step;
  return table;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
