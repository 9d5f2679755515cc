// The weight gradient of a 3 x 3 convolution by Winograd's method. The images and the results'
// gradient are both transformed, and each tap's product sums over a block of tiles.

#include "backends/cpu/gemm_tiles.h"
#include "backends/cpu/images.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/winograd_grad.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

class WeightGradient {
 public:
  explicit WeightGradient(const Kernel& kernel)
      : x_(kernel.inputs[0].layout, std::get<ir::Conv>(kernel.op).window.padding),
        y_(kernel.inputs[1].layout, {0, 0}),
        filters_(y_.shape[1]),
        width_(tiles_->panel_width_for(filters_)),
        grid_(kernel.inputs[1].shape()),
        parts_(grid_.count(), kernel.packing.parts),
        groups_(x_.shape[1], ceil_div(x_.shape[1], kMostChannels), kLanes),
        group_size_(ceil_div(groups_.units, groups_.tasks) * kLanes),
        channel_rows_(multiples(group_size_, 1)),
        product_rows_(multiples(group_size_, kProductRow<Form>)),
        depth_(multiples(kMostTiles, group_size_)),
        patch_plane_(odd_lines(kMostTiles * group_size_)),
        slope_plane_(odd_lines(kMostTiles * width_)) {}

  int64_t tasks() const { return parts_.tasks * groups_.tasks; }
  int64_t scratch_bytes() const {
    return ((kTaps * (patch_plane_ + slope_plane_)) + (group_size_ * kProductRow<Form>)) *
           int64_t{sizeof(float)};
  }

  void operator()(const Task& task) const {
    const int64_t part = task.index / groups_.tasks;
    const Range own = parts_[part];
    const Split blocks(own.size(), ceil_div(own.size(), kMostTiles));
    for (int64_t i = 0; i < blocks.tasks; ++i) {
      add_block({.x = task.operand<float>(0),
                 .y = task.operand<float>(1),
                 .sums = task.operand<float>(2) + (part * 9 * x_.shape[1] * filters_),
                 .tiles = {own.begin + blocks[i].begin, own.begin + blocks[i].end},
                 .channels = groups_[task.index % groups_.tasks],
                 .is_first = i == 0},
                reinterpret_cast<float*>(task.scratch));
    }
  }

 private:
  using Form = FourByFourBackward;
  static constexpr int kTile = Form::kTile, kPatch = Form::kPatch, kTaps = kPatch * kPatch;
  /// More of either would leave the second-level cache, and fewer would take more transforms.
  static constexpr int64_t kMostChannels = 32, kMostTiles = 64;

  struct Block {
    const float *x, *y;
    /// [channels, 3, 3, filters].
    float* sums;
    Range tiles, channels;
    bool is_first;
  };

  void add_block(const Block& block, float* patches) const {
    float *const slopes = patches + (kTaps * patch_plane_), *const products =
                                                                slopes + (kTaps * slope_plane_);
    grid_.for_each(block.tiles, [&](int64_t i, Corner corner) {
      x_.transform<FourByFour, kPatch>(block.x + block.channels.begin, corner,
                                       block.channels.size(), patches + depth_[i], patch_plane_);
    });
    for (int64_t first = 0; first < filters_; first += width_) {
      const Range filters{first, std::min(first + width_, filters_)};
      grid_.for_each(block.tiles, [&](int64_t i, Corner corner) {
        y_.transform<Form, kTile>(block.y + first, corner, filters.size(), slopes + (i * width_),
                                  slope_plane_);
      });
      multiply(block, round_up(filters.size(), kLanes), patches, slopes, products);
      for (int64_t i = 0; i < block.channels.size(); ++i)
        add_taps(block, block.channels.begin + i, filters, products + product_rows_[i]);
    }
  }

  void multiply(const Block& block, int64_t columns, const float* patches, const float* slopes,
                float* products) const {
    const PanelCover cover(*tiles_, block.channels.size(), columns);
    Panel panel{.a = nullptr,
                .a_depth = depth_.data(),
                .depth = block.tiles.size(),
                .b = nullptr,
                .b_stride = width_,
                .c = nullptr,
                .last_lanes = 0};
    for (int tap = 0; tap < kTaps; ++tap) {
      panel.a = reinterpret_cast<const std::byte*>(patches + (tap * patch_plane_));
      panel.b = reinterpret_cast<const std::byte*>(slopes + (tap * slope_plane_));
      panel.c = reinterpret_cast<std::byte*>(products + (tap * kProductStep));
      cover.run(panel, channel_rows_.data(), product_rows_.data());
    }
  }

  HWY_NOINLINE HWY_FLATTEN void add_taps(const Block& block, int64_t channel, Range filters,
                                         const float* products) const {
    float* const first = block.sums + (channel * 9 * filters_) + filters.begin;
    for_each_vector(filters.size(), [&](int64_t lane, auto lanes) HWY_ATTR {
      transform_square<Form, kPatch, 3>(
          [&](int i, int j)
              HWY_ATTR { return load(products + (((i * kPatch) + j) * kProductStep) + lane); },
          [&](int i, const auto& row) HWY_ATTR {
            const bool is_finite = hn::AllTrue(Tag(), hn::IsFinite(row[0] + row[1] + row[2]));
            WEFT_UNROLL for (int j = 0; j < 3; ++j) {
              float* const sum = first + (((i * 3) + j) * filters_) + lane;
              const Vec share = HWY_LIKELY(is_finite)
                                    ? row[j]
                                    : direct(block, channel, i, j, filters.begin + lane);
              lanes.store(block.is_first ? share : lanes.load(sum) + share, sum);
            }
          });
    });
  }

  /// The plain sums of one tap, for a vector of filters. The transforms spread a NaN or an infinity
  /// to taps that never meet it.
  HWY_NOINLINE Vec direct(const Block& block, int64_t channel, int down, int across,
                          int64_t first_filter) const {
    const Part<> lanes(std::min<int64_t>(kLanes, filters_ - first_filter));
    Vec sum = zero();
    grid_.for_each(block.tiles, [&](int64_t /*i*/, Corner corner) HWY_ATTR {
      for (int place = 0; place < kTile * kTile; ++place) {
        const Corner at{corner.image, corner.row + (place / kTile),
                        corner.column + (place % kTile)};
        if (!y_.has(at.row, at.column)) continue;
        sum = hn::MulAdd(splat(x_.pixel(block.x, at, down, across)[channel]),
                         lanes.load(y_.pixel(block.y, at, 0, 0) + first_filter), sum);
      }
    });
    return sum;
  }

  const GemmTiles* tiles_ = &gemm_tiles(DType::f32, false);
  Bordered x_, y_;
  int64_t filters_, width_;
  TileGrid<kTile> grid_;
  /// The tiles, and the channels.
  Split parts_, groups_;
  int64_t group_size_;
  /// The microkernel's tables.
  std::vector<int64_t> channel_rows_, product_rows_, depth_;
  /// From one tap to the next, among the transforms of x and of y.
  int64_t patch_plane_, slope_plane_;
};

Runnable prepare(const Kernel& kernel) { return runnable_of(WeightGradient(kernel)); }

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(prepare);
Runnable prepare_winograd_grad(const Kernel& kernel) {
  return HWY_DYNAMIC_DISPATCH(prepare)(kernel);
}

}  // namespace weft::cpu
#endif
