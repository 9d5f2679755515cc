// Kernels for images with so few channels that they would leave a vector partly empty. Each channel
// is a plane, and vectors run along its rows.

#include "backends/cpu/gemm_tiles.h"
#include "backends/cpu/images.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/planar.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

/// A tile is this many vectors of results, for up to this many filters.
constexpr int kRuns = kRegisters / 8, kMostFilters = 6;

/// Where a vector of results starts in an image, and where its first window does.
struct Run {
  int64_t x, y;
};

class Convolution {
 public:
  explicit Convolution(const Kernel& kernel)
      : x_(kernel.inputs[0].layout),
        y_(kernel.outputs[0].layout),
        filters_(y_.shape[1], ceil_div(y_.shape[1], kMostFilters)),
        finisher_(kernel),
        output_(kernel.inputs.size()) {
    const ir::Window& window = std::get<ir::Conv>(kernel.op).window;
    list_taps(window);
    list_runs(window);
    tiles_ = Split(y_.shape[0] * tiles_in_image(), tasks_for(kernel));
  }

  int64_t tasks() const { return tiles_.tasks; }
  static int64_t scratch_bytes() { return 0; }

  void operator()(const Task& task) const {
    constexpr std::array kByFilters{&Convolution::convolve<1>, &Convolution::convolve<2>,
                                    &Convolution::convolve<3>, &Convolution::convolve<4>,
                                    &Convolution::convolve<5>, &Convolution::convolve<6>};
    for (auto [tile, end] = tiles_[task.index]; tile < end;) {
      const int64_t image = tile / tiles_in_image(), first = image * tiles_in_image();
      const Range own{tile - first, std::min(end - first, tiles_in_image())};
      for (int64_t part = 0; part < filters_.tasks; ++part)
        (this->*kByFilters[filters_[part].size() - 1])(task, image, own, filters_[part].begin);
      tile += own.size();
    }
  }

 private:
  int64_t tiles_in_image() const { return std::ssize(runs_) / kRuns; }

  /// In the order of the weights.
  void list_taps(const ir::Window& window) {
    for (int64_t i = 0; i < window.size[0]; ++i) {
      for (int64_t j = 0; j < window.size[1]; ++j) {
        for (int64_t channel = 0; channel < x_.shape[1]; ++channel)
          taps_.push_back(x_.at(0, i * window.dilation[0], j * window.dilation[1]) +
                          (channel * x_.strides[1]));
      }
    }
  }

  /// The last run of a row steps back to fit, and the last tile repeats its last run.
  void list_runs(const ir::Window& window) {
    for (int64_t row = 0; row < y_.shape[2]; ++row) {
      for (int64_t start = 0; start < y_.shape[3]; start += kLanes) {
        const int64_t column = std::min(start, y_.shape[3] - kLanes);
        runs_.push_back({x_.at(0, row * window.stride[0], column), y_.at(0, row, column)});
      }
    }
    runs_.resize(round_up(std::ssize(runs_), kRuns), runs_.back());
  }

  template <int kFilters>
  HWY_FLATTEN void convolve(const Task& task, int64_t image, Range tiles, int64_t filter) const {
    const float* const x = task.operand<float>(0) + x_.at(image, 0, 0);
    const int64_t filters = y_.shape[1], plane = y_.strides[1];
    float* const y = task.operand<float>(output_) + y_.at(image, 0, 0) + (filter * plane);
    const Finish finish = finisher_.for_task(task);
    float biases[kFilters] = {};
    if (finish.bias != nullptr) std::copy_n(finish.bias + filter, kFilters, biases);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const Run* const runs = &runs_[tile * kRuns];
      Vec sums[kFilters][kRuns];
      WEFT_UNROLL for (int f = 0; f < kFilters; ++f) WEFT_UNROLL for (Vec& sum : sums[f]) sum =
          splat(biases[f]);
      const float* weights = task.operand<float>(1) + filter;
      for (const int64_t tap : taps_) {
        Vec pixels[kRuns];
        WEFT_UNROLL for (int v = 0; v < kRuns; ++v) pixels[v] = load(x + runs[v].x + tap);
        WEFT_UNROLL for (int f = 0; f < kFilters; ++f) WEFT_UNROLL for (int v = 0; v < kRuns; ++v)
            add_in_place(sums[f][v], splat(weights[f]), pixels[v]);
        weights += filters;
      }
      apply_bounds(finish, sums);
      WEFT_UNROLL for (int v = 0; v < kRuns; ++v) {
        float* const first = y + runs[v].y;
        WEFT_UNROLL for (int f = 0; f < kFilters; ++f) store(sums[f][v], first + (f * plane));
      }
    }
  }

  Images x_, y_;
  Split filters_, tiles_{1, 1};
  Finisher finisher_;
  std::size_t output_;
  std::vector<int64_t> taps_;
  std::vector<Run> runs_;
};

/// Pools some pairs of rows: down first, which leaves one long row to pool along.
HWY_FLATTEN void halve_rows(const float* x, float* y, int64_t pairs, int64_t width, float* room) {
  for (int64_t pair = 0; pair < pairs; ++pair, x += 2 * width) {
    for_each_vector(width, [&](int64_t i, auto lanes) HWY_ATTR {
      store(maximum(lanes.load(x + i), lanes.load(x + width + i)), room + (pair * width) + i);
    });
  }
  for_each_vector(pairs * width / 2, [&](int64_t i, auto lanes) HWY_ATTR {
    Vec left, right;
    hn::LoadInterleaved2(Tag(), room + (2 * i), left, right);
    lanes.store(maximum(left, right), y + i);
  });
}

Runnable prepare_pool(const Kernel& kernel) {
  constexpr int64_t kPixelsAtOnce = 2048;
  const int64_t width = kernel.inputs[0].shape()[3], at_once = ceil_div(kPixelsAtOnce, width);
  const Split pairs(kernel.inputs[0].layout.numel() / (2 * width), tasks_for(kernel));
  const auto run = [=](const Task& task) {
    for (auto [pair, end] = pairs[task.index]; pair < end; pair += at_once) {
      halve_rows(task.operand<float>(0) + (pair * 2 * width),
                 task.operand<float>(1) + (pair * width / 2), std::min(at_once, end - pair), width,
                 reinterpret_cast<float*>(task.scratch));
    }
  };
  return {run, pairs.tasks, ((at_once * width) + (2 * kLanes)) * int64_t{sizeof(float)}};
}

Runnable prepare(const Kernel& kernel) {
  return kernel.is_product() ? runnable_of(Convolution(kernel)) : prepare_pool(kernel);
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

bool suits_planar_conv(const Kernel& kernel) {
  const auto& conv = std::get<ir::Conv>(kernel.op);
  const int64_t lanes = gemm_tiles(DType::f32, false).lanes;
  return conv.window.rank() == 2 && conv.window.stride[1] == 1 &&
         kernel.inputs[0].layout.is_row_major() && conv.shape[1].value() < lanes &&
         conv.shape[3].value() >= lanes;
}

bool suits_planar_pool(const Kernel& kernel) {
  const auto* pool = std::get_if<ir::MaxPool>(&kernel.op);
  const plan::View& x = kernel.inputs[0];
  if (pool == nullptr || pool->taps || x.dtype != DType::f32) return false;
  const auto& [size, stride, dilation, padding] = pool->window;
  return size == Extents{2, 2} && stride == size && dilation == Extents{1, 1} &&
         padding == Extents{0, 0} && x.shape()[2] % 2 == 0 && x.shape()[3] % 2 == 0 &&
         x.layout.is_row_major();
}

HWY_EXPORT(prepare);
Runnable prepare_planar(const Kernel& kernel) { return HWY_DYNAMIC_DISPATCH(prepare)(kernel); }

}  // namespace weft::cpu
#endif
