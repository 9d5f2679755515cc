// Max pooling and its gradient over two spatial axes, with vectors along the channels.

#include <algorithm>

#include "backends/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/pooling.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

using TapTag = hn::RebindToSigned<Tag>;

/// One spatial axis.
struct Direction {
  Direction(const ir::Window& window, int axis, const Layout& images, const Layout& pooled)
      : pixels(images.shape[2 + axis]),
        windows(pooled.shape[2 + axis]),
        size(window.size[axis]),
        stride(window.stride[axis]),
        dilation(window.dilation[axis]),
        padding(window.padding[axis]) {}

  int64_t start_of(int64_t window) const { return (window * stride) - padding; }
  /// The window's taps that are not in the padding.
  Range taps_of(int64_t window) const {
    const Range pixel{std::max<int64_t>(-start_of(window), 0), pixels - start_of(window)};
    if (dilation == 1) return {pixel.begin, std::min(size, pixel.end)};
    return {ceil_div(pixel.begin, dilation), std::min(size, ceil_div(pixel.end, dilation))};
  }
  bool is_halved() const {
    return size == 2 && stride == 2 && dilation == 1 && padding == 0 && windows == pixels / 2;
  }

  int64_t pixels, windows, size, stride, dilation, padding;
};

struct Geometry {
  Direction down, across;
  int64_t channels;

  int64_t image_size() const { return down.pixels * across.pixels * channels; }
};

/// Tap numbers are i32, and pass through the f32 helpers as bits.
HWY_INLINE Vec tap_bits(int64_t tap) {
  return hn::BitCast(Tag(), hn::Set(TapTag(), static_cast<std::int32_t>(tap)));
}

HWY_INLINE Mask same_tap(Vec a, Vec b) {
  return hn::RebindMask(Tag(), hn::Eq(hn::BitCast(TapTag(), a), hn::BitCast(TapTag(), b)));
}

/// One window. kHalves is for the usual 2 x 2 window with stride 2, whose loops then unroll.
template <bool kHalves>
struct Window {
  const Geometry& shape;
  int64_t row, column;

  /// Calls `visit(tap number, position in the image)`.
  template <class Visit>
  HWY_INLINE void for_each_tap(const Visit& visit) const {
    const Range rows = kHalves ? Range{0, 2} : shape.down.taps_of(row);
    const Range columns = kHalves ? Range{0, 2} : shape.across.taps_of(column);
    const int64_t top = kHalves ? 2 * row : shape.down.start_of(row),
                  left = kHalves ? 2 * column : shape.across.start_of(column);
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      for (int64_t j = columns.begin; j < columns.end; ++j) {
        visit((i * (kHalves ? 2 : shape.across.size)) + j,
              (((top + (kHalves ? i : i * shape.down.dilation)) * shape.across.pixels) + left +
               (kHalves ? j : j * shape.across.dilation)) *
                  shape.channels);
      }
    }
  }
};

/// Calls `visit(window, channel's position in the images, position in the pooled images, lanes)`
/// for each vector of these rows of windows, which are numbered through the whole batch.
template <bool kHalves, class Visit>
HWY_INLINE void for_each_window(const Geometry shape, Range rows, const Visit& visit) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t image = row / shape.down.windows * shape.image_size();
    Window<kHalves> window{shape, row % shape.down.windows, 0};
    for_each_vector(shape.channels, [&](int64_t channel, auto lanes) HWY_ATTR {
      for (window.column = 0; window.column < shape.across.windows; ++window.column) {
        visit(window, image + channel,
              (((row * shape.across.windows) + window.column) * shape.channels) + channel, lanes);
      }
    });
  }
}

template <bool kHalves>
HWY_FLATTEN void pool(const Task& task, const Geometry& shape, Range rows) {
  const auto* images = task.operand<const float>(0);
  auto* pooled = task.operand<float>(1);
  for_each_window<kHalves>(shape, rows,
                           [&](const auto& window, int64_t from, int64_t to, auto lanes) HWY_ATTR {
                             // NaN is tracked apart, which keeps the chain from tap to tap short.
                             Vec best = splat(-kInfinity), nan = zero();
                             window.for_each_tap([&](int64_t /*tap*/, int64_t position) HWY_ATTR {
                               const Vec value = lanes.load(images + from + position);
                               best = hn::Max(value, best);
                               nan = hn::Or(nan, hn::IfThenElseZero(hn::IsNaN(value), value));
                             });
                             lanes.store(hn::Or(best, nan), pooled + to);
                           });
}

template <bool kHalves>
HWY_FLATTEN void pool_with_taps(const Task& task, const Geometry& shape, Range rows) {
  const auto* images = task.operand<const float>(0);
  float *pooled = task.operand<float>(1), *taps = task.operand<float>(2);
  for_each_window<kHalves>(
      shape, rows, [&](const auto& window, int64_t from, int64_t to, auto lanes) HWY_ATTR {
        Vec best = zero(), best_tap = zero();
        bool first = true;
        window.for_each_tap([&](int64_t tap, int64_t position) HWY_ATTR {
          const Vec value = lanes.load(images + from + position);
          const Mask keeps = hn::Or(hn::Le(value, best), hn::IsNaN(best));
          best = first ? value : hn::IfThenElse(keeps, best, value);
          best_tap = first ? tap_bits(tap) : hn::IfThenElse(keeps, best_tap, tap_bits(tap));
          first = false;
        });
        lanes.store(best, pooled + to);
        lanes.store(best_tap, taps + to);
      });
}

/// The rows must cover whole images.
template <bool kHalves>
HWY_FLATTEN void unpool(const Task& task, const Geometry& shape, Range rows) {
  const float *values = task.operand<const float>(0), *taps = task.operand<const float>(1);
  auto* images = task.operand<float>(2);
  if (!kHalves || shape.down.pixels % 2 != 0 || shape.across.pixels % 2 != 0) {
    std::fill(images + (rows.begin / shape.down.windows * shape.image_size()),
              images + (rows.end / shape.down.windows * shape.image_size()), 0.0F);
  }
  for_each_window<kHalves>(
      shape, rows, [&](const auto& window, int64_t to, int64_t from, auto lanes) HWY_ATTR {
        const Vec value = lanes.load(values + from), chosen = lanes.load(taps + from);
        window.for_each_tap([&](int64_t tap, int64_t position) HWY_ATTR {
          const Vec share = hn::IfThenElseZero(same_tap(chosen, tap_bits(tap)), value);
          float* const target = images + to + position;
          lanes.store(kHalves ? share : hn::Add(lanes.load(target), share), target);
        });
      });
}

Runnable prepare(const Kernel& kernel) {
  const auto* forward = std::get_if<ir::MaxPool>(&kernel.op);
  const ir::Window& window =
      forward != nullptr ? forward->window : std::get<ir::Unpool>(kernel.op).window;
  const Layout& images = (forward != nullptr ? kernel.inputs : kernel.outputs)[0].layout;
  const Layout& pooled = (forward != nullptr ? kernel.outputs : kernel.inputs)[0].layout;
  const Geometry shape{{window, 0, images, pooled}, {window, 1, images, pooled}, images.shape[1]};
  const bool halves = shape.down.is_halved() && shape.across.is_halved();

  auto run = halves ? unpool<true> : unpool<false>;
  if (forward != nullptr && forward->taps)
    run = halves ? pool_with_taps<true> : pool_with_taps<false>;
  if (forward != nullptr && !forward->taps) run = halves ? pool<true> : pool<false>;
  const Split rows(images.shape[0] * shape.down.windows, tasks_for(kernel),
                   forward != nullptr ? 1 : shape.down.windows);
  return {[=](const Task& task) { run(task, shape, rows[task.index]); }, rows.tasks};
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(prepare);
Runnable prepare_pooling(const Kernel& kernel) { return HWY_DYNAMIC_DISPATCH(prepare)(kernel); }

}  // namespace weft::cpu
#endif
