// A 3 x 3 convolution by Winograd's method. A thread takes a block of tiles through the transform,
// the products and the inverse while they are in its cache.

#include <bit>
#include <cmath>

#include "backends/cpu/gemm.h"
#include "backends/cpu/images.h"
#include "core/os.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/winograd.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/finish-inl.h"
#include "backends/cpu/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

template <class Form>
class Convolution {
 public:
  explicit Convolution(const Kernel& kernel)
      : x_(kernel.inputs[0].layout, std::get<ir::Conv>(kernel.op).window.padding),
        w_(kernel.inputs[2].layout),
        y_(kernel.outputs[0].layout),
        channels_(x_.shape[1]),
        width_(kernel.packing.panel),
        grid_(kernel.outputs[0].shape()),
        blocks_(split_tiles(grid_.count())),
        panels_(y_.shape[1], std::min(tasks_for(kernel), kEnoughTasks) / blocks_.tasks, width_),
        finisher_(kernel),
        output_(kernel.inputs.size()),
        results_are_far_(kernel.outputs[0].bytes() > os::l2_bytes() / 2),
        depth_(multiples(channels_, 1)),
        patch_rows_(multiples(most_tiles(), odd_lines(channels_))),
        product_rows_(multiples(most_tiles(), kProductRow<Form>)),
        patch_plane_(odd_lines(most_tiles() * odd_lines(channels_))) {}

  int64_t tasks() const { return blocks_.tasks * panels_.tasks; }
  int64_t scratch_bytes() const {
    return ((kTaps * patch_plane_) + (most_tiles() * kProductRow<Form>)) * int64_t{sizeof(float)};
  }

  void operator()(const Task& task) const {
    const Range tiles = blocks_[task.index / panels_.tasks];
    const int64_t part = task.index % panels_.tasks;
    auto* const patches = reinterpret_cast<float*>(task.scratch);
    float* const products = patches + (kTaps * patch_plane_);
    if (part == 0 || !task.follows) {
      grid_.for_each(tiles, [&](int64_t i, Corner corner) {
        x_.transform<Form, kPatch>(task.operand<float>(0), corner, channels_,
                                   patches + patch_rows_[i], patch_plane_);
      });
    }
    const Finish finish = finisher_.for_task(task);
    const PanelCover cover(*tiles_, tiles.size(), width_);
    const Split shares(tiles.size(), kTaps);
    for (auto [filter, end] = panels_[part]; filter < end; filter += width_) {
      multiply(cover, patches, task.operand<float>(1) + (filter * kTaps * channels_), products,
               [&](int tap) {
                 if (!results_are_far_ || tap >= shares.tasks) return;
                 grid_.for_each({tiles.begin + shares[tap].begin, tiles.begin + shares[tap].end},
                                [&](int64_t /*i*/, Corner corner) {
                                  fetch_results(task, finish, corner, filter);
                                });
               });
      grid_.for_each(tiles, [&](int64_t i, Corner corner) {
        store_results(task, finish, corner, {filter, std::min(filter + width_, end)},
                      products + product_rows_[i]);
      });
    }
  }

 private:
  static constexpr int kTile = Form::kTile, kPatch = Form::kPatch, kTaps = kPatch * kPatch;
  static constexpr int64_t kEnoughTasks = 16;

  int64_t most_tiles() const { return ceil_div(blocks_.units, blocks_.tasks) * blocks_.unit; }

  /// A block's patches should fill half of L2, but each weight that is fetched must be used enough.
  Split split_tiles(int64_t count) const {
    constexpr int64_t kUsesFromCache = 24, kUsesFromMemory = 48, kMostBytesInCache = 4 << 20;
    const int64_t tile_bytes = kTaps * channels_ * int64_t{sizeof(float)};
    const int64_t fewest =
        tile_bytes * y_.shape[1] <= kMostBytesInCache ? kUsesFromCache : kUsesFromMemory;
    const int64_t size = std::clamp(os::l2_bytes() / 2 / tile_bytes, fewest, kUsesFromMemory);
    const int64_t blocks = std::max<int64_t>((count + (size / 2)) / size, 1);
    const int64_t rows = tiles_->rows[width_ / kLanes];
    if (blocks >= kEnoughTasks) return {count, blocks, rows};
    return {count, static_cast<int64_t>(std::bit_floor<std::uint64_t>(blocks))};
  }

  /// One panel of filters, for each tap.
  void multiply(const PanelCover& cover, const float* patches, const float* weights,
                float* products, const auto& before_tap) const {
    Panel panel{.a = nullptr,
                .a_depth = depth_.data(),
                .depth = channels_,
                .b = nullptr,
                .b_stride = width_,
                .c = nullptr,
                .last_lanes = 0,
                .a_has_runs = true};
    for (int tap = 0; tap < kTaps; ++tap) {
      panel.a = reinterpret_cast<const std::byte*>(patches + (tap * patch_plane_));
      panel.b = reinterpret_cast<const std::byte*>(weights);
      panel.c = reinterpret_cast<std::byte*>(products + (tap * kProductStep));
      panel.upcoming_b = reinterpret_cast<const std::byte*>(weights += channels_ * width_);
      before_tap(tap);
      cover.run(panel, patch_rows_.data(), product_rows_.data());
    }
  }

  /// The memory that `store_results` needs arrives while the tiles multiply.
  void fetch_results(const Task& task, const Finish& finish, Corner corner, int64_t filter) const {
    for (int64_t i = corner.row; i < std::min(corner.row + kTile, y_.shape[2]); ++i) {
      for (int64_t j = corner.column; j < std::min(corner.column + kTile, y_.shape[3]); ++j) {
        const int64_t first = y_.at(corner.image, i, j) + filter;
        for (int64_t place = first; place < first + width_; place += kLine) {
          prefetch(task.operand<float>(output_) + place);
          if (finish.addend != nullptr) prefetch(finish.addend + place);
          if (finish.gate != nullptr) prefetch(finish.gate + place);
        }
      }
    }
  }

  HWY_NOINLINE HWY_FLATTEN void store_results(const Task& task, const Finish& finish, Corner corner,
                                              Range filters, const float* products) const {
    // A column past the edge stands on the last one, which is stored after it.
    int64_t columns[kTile];
    WEFT_UNROLL for (int j = 0; j < kTile; ++j) columns[j] =
        std::min(corner.column + j, y_.shape[3] - 1) * y_.strides[3];
    const int64_t rows = y_.shape[2] - corner.row, row_step = y_.strides[2];
    const int64_t first = y_.at(corner.image, corner.row, 0) + filters.begin;
    auto* const y = task.operand<float>(output_);
    Finish own = finish;
    own.move(0, filters.begin);
    for_each_vector(filters.size(), [&](int64_t lane, auto lanes) HWY_ATTR {
      transform_square<Form, kPatch, kTile>(
          [&](int i, int j)
              HWY_ATTR { return load(products + (((i * kPatch) + j) * kProductStep) + lane); },
          [&](int i, const auto& row) HWY_ATTR {
            if (i >= rows) return;
            Vec sums[kTile][1];
            int64_t places[kTile];
            WEFT_UNROLL for (int j = 0; j < kTile; ++j) {
              sums[j][0] = row[j];
              places[j] = first + (i * row_step) + columns[j] + lane;
            }
            // Between them, the two ends depend on every pixel that the others do.
            if (HWY_UNLIKELY(!hn::AllTrue(Tag(), hn::IsFinite(row[0] + row[kTile - 1])))) {
              WEFT_UNROLL for (int j = 0; j < kTile; ++j) sums[j][0] = direct(
                  task, {corner.image, corner.row + i, corner.column + j}, filters.begin + lane);
            }
            apply(own, sums, places, lanes);
            WEFT_UNROLL for (int j = kTile - 1; j >= 0; --j) lanes.store(sums[j][0], y + places[j]);
          });
      own.move(0, kLanes);
    });
    if (finish.curve == nullptr) return;
    for (int64_t i = 0; i < std::min<int64_t>(rows, kTile); ++i)
      finish.curve(y + first + (i * row_step), columns,
                   std::min<int64_t>(y_.shape[3] - corner.column, kTile), filters.size(),
                   finish.slope);
  }

  /// The plain sums for a vector of filters. The transforms spread a NaN or an infinity over a
  /// whole tile, where it must reach only its own windows.
  HWY_NOINLINE Vec direct(const Task& task, Corner at, int64_t first_filter) const {
    const float *x = task.operand<float>(0), *w = task.operand<float>(2);
    float sums[kLanes] = {};
    for (int64_t lane = 0; lane < kLanes && first_filter + lane < y_.shape[1]; ++lane) {
      for (int tap = 0; tap < 9; ++tap) {
        const float* pixel = x_.pixel(x, at, tap / 3, tap % 3);
        const float* weight = w + w_.at(first_filter + lane, tap / 3, tap % 3);
        for (int64_t k = 0; k < channels_ && !std::isnan(sums[lane]); ++k)
          sums[lane] += pixel[k] * weight[k * w_.strides[1]];
      }
    }
    return load(sums);
  }

  const GemmTiles* tiles_ = &gemm_tiles(DType::f32, false);
  Bordered x_;
  Images w_, y_;
  int64_t channels_, width_;
  TileGrid<kTile> grid_;
  Split blocks_, panels_;
  Finisher finisher_;
  std::size_t output_;
  bool results_are_far_;
  /// The microkernel's tables.
  std::vector<int64_t> depth_, patch_rows_, product_rows_;
  /// From one tap's patches to the next's.
  int64_t patch_plane_;
};

Runnable prepare(const Kernel& kernel) {
  return visit_form(kernel.packing.tile,
                    [&]<class Form>(Form) { return runnable_of(Convolution<Form>(kernel)); });
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(prepare);
Runnable prepare_winograd(const Kernel& kernel) { return HWY_DYNAMIC_DISPATCH(prepare)(kernel); }

}  // namespace weft::cpu
#endif
