// Lays weights out in the order that a product reads them.

#include "backends/cpu/gemm.h"
#include "backends/cpu/stream.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/pack.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

/// One panel.
struct Sizes {
  int64_t depth, taps, width;
};

// These go from [depth, taps, width] to [taps, depth, width].

void move_taps_first(const float* from, float* to, Sizes sizes) {
  const auto [depth, taps, width] = sizes;
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t k = 0; k < depth; ++k, to += width) {
      for (int64_t i = 0; i < width; i += kLanes)
        store(load(from + (((k * taps) + tap) * width) + i), to + i);
    }
  }
}

/// The taps' planes often lie a multiple of 4 KB apart, and so share one set of the cache. Results
/// wait in a buffer until each plane can be given several whole lines.
template <class Form>
HWY_FLATTEN void transform_taps(const float* from, float* to, Sizes sizes) {
  constexpr int64_t kTaps = Form::kPatch * Form::kPatch, kRun = 128;
  const int64_t width = sizes.width, plane = sizes.depth * width;
  HWY_ALIGN float runs[kTaps][kRun];
  for (int64_t first = 0, lane = 0; first < plane; first += kRun) {
    const int64_t count = std::min(kRun, plane - first);
    for (int64_t at = 0; at < count; at += kLanes) {
      transform_square<Form, 3, Form::kPatch>(
          [&](int i, int j) HWY_ATTR { return load(from + (((i * 3) + j) * width) + lane); },
          [&](int i, const auto& row) HWY_ATTR {
            WEFT_UNROLL for (int j = 0; j < Form::kPatch; ++j)
                store(row[j], runs[(i * Form::kPatch) + j] + at);
          });
      lane += kLanes;
      if (lane < width) continue;
      lane = 0;
      from += 9 * width;
    }
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      for (int64_t at = 0; at < count; at += kLanes)
        store(load(runs[tap] + at), to + (tap * plane) + first + at);
    }
  }
}

/// Copies some columns into a panel, without changing the order of the other axes.
Copy copy_to_panel(Layout source, int64_t columns, int64_t width) {
  source.shape.back() = width;
  Layout panel = Layout::row_major(source.shape);
  source.shape.back() = panel.shape.back() = columns;
  return {source, panel, DType::f32};
}

Runnable prepare(const Kernel& kernel) {
  const auto in_a_word = static_cast<int64_t>(sizeof(float) / size_of(kernel.inputs[0].dtype));
  const Layout& elements = kernel.inputs[0].layout;
  const Layout source = in_a_word > 1 ? in_words(elements, 0, in_a_word) : elements;
  const Extents& packed = kernel.outputs[0].shape();
  const Sizes sizes{source.shape[0], source.axes(1, source.rank() - 1).numel(), packed[3]};
  const int64_t rows = sizes.depth * sizes.taps,
                last_columns = source.shape.back() - ((packed[0] - 1) * sizes.width);
  const auto arrange =
      kernel.packing.tile == 0
          ? move_taps_first
          : visit_form(kernel.packing.tile, []<class Form>(Form) { return &transform_taps<Form>; });
  const Split panels(packed[0], tasks_for(kernel));
  const auto run = [=, whole = copy_to_panel(source, sizes.width, sizes.width),
                    last = copy_to_panel(source, last_columns, sizes.width),
                    step = source.strides.back() * sizes.width](const Task& task) {
    for (auto [panel, end] = panels[task.index]; panel < end; ++panel) {
      float* const result =
          task.operand<float>(1) + (panel * packed[1] * sizes.depth * sizes.width);
      float* const turned = sizes.taps > 1 ? reinterpret_cast<float*>(task.scratch) : result;
      const int64_t columns = panel + 1 < panels.count ? sizes.width : last_columns;
      if (columns < sizes.width) std::fill_n(turned, rows * sizes.width, 0.0F);
      (columns < sizes.width ? last : whole)(
          reinterpret_cast<std::byte*>(task.operand<float>(0) + (panel * step)),
          reinterpret_cast<std::byte*>(turned), 0, rows * columns);
      if (sizes.taps > 1) arrange(turned, result, sizes);
    }
  };
  return {run, panels.tasks, sizes.taps > 1 ? rows * sizes.width * int64_t{sizeof(float)} : 0};
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(prepare);
Runnable prepare_pack(const Kernel& kernel) { return HWY_DYNAMIC_DISPATCH(prepare)(kernel); }

}  // namespace weft::cpu
#endif
