// Attention, a block of queries at a time, so that their scores never leave the cache.

#include "backends/cpu/gemm.h"
#include "backends/cpu/stream.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/attention.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/attention-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

class Attention {
 public:
  Attention(const Kernel& kernel, const Extents& shape)
      : op_(std::get<ir::Fused>(kernel.op)),
        output_(kernel.inputs.size()),
        queries_(shape.end()[-2]),
        keys_(kernel.inputs[1].shape().back()),
        key_width_(kernel.inputs[0].shape().back()),
        value_width_(shape.back()),
        row_(odd_lines(keys_)),
        q_(kernel.inputs[0].layout, shape, queries_, key_width_),
        k_(kernel.inputs[1].layout, shape, key_width_, keys_),
        v_(kernel.inputs[2].layout, shape, keys_, value_width_),
        mask_(kernel.inputs.back().layout, shape, queries_, keys_),
        y_(kernel.outputs[0].layout, shape, queries_, value_width_),
        blocks_(queries_, ceil_div(queries_, kMostQueries)),
        work_(y_.batch.numel() * blocks_.tasks, tasks_for(kernel)),
        scoring_({DType::f32,
                  {{kMostQueries}, {q_.row_stride}},
                  {{key_width_}, {q_.step}},
                  {{kMostQueries}, {row_}},
                  round_up(keys_, kLanes),
                  row_,
                  1},
                 1),
        mixing_({DType::f32,
                 {{kMostQueries}, {row_}},
                 {{keys_}, {1}},
                 {{kMostQueries}, {y_.row_stride}},
                 value_width_,
                 value_width_,
                 1},
                1) {}

  int64_t tasks() const { return work_.tasks; }
  int64_t scratch_bytes() const {
    return own_bytes() + std::max(scoring_.scratch_bytes(), mixing_.scratch_bytes());
  }

  void operator()(const Task& task) const {
    auto* const scores = reinterpret_cast<float*>(task.scratch);
    float *const keys = scores + (kMostQueries * row_), *const values = keys + (key_width_ * row_);
    const Range own = work_[task.index];
    for (int64_t item = own.begin; item < own.end; ++item) {
      const int64_t matrix = item / blocks_.tasks, block = item % blocks_.tasks;
      if (block == 0 || (item == own.begin && !task.follows)) fetch(task, matrix, keys, values);
      attend(task, matrix, blocks_[block], scores, keys, values);
    }
  }

 private:
  static constexpr int64_t kMostQueries = 48;

  int64_t own_bytes() const {
    return (((kMostQueries + key_width_) * row_) + odd_lines(keys_ * value_width_)) *
           int64_t{sizeof(float)};
  }

  void fetch(const Task& task, int64_t matrix, float* keys, float* values) const {
    fetch_padded(k_.grid(task, 1, matrix), keys, row_, key_width_, keys_, *loops_);
    copy_grid(v_.grid(task, 2, matrix), {bytes(values), value_width_, 1}, keys_, value_width_,
              sizeof(float), *loops_);
  }

  HWY_FLATTEN void attend(const Task& task, int64_t matrix, Range rows, float* room, float* keys,
                          float* values) const {
    float* const y = y_.at(task, output_, matrix, rows.begin);
    const float* const mask = output_ > 4 ? mask_.at(task, 4, matrix, rows.begin) : nullptr;
    const Scores scores{room, row_, rows.size(), keys_, mask, mask_.row_stride};
    std::byte* const spare = task.scratch + own_bytes();
    scoring_.run({0, rows.size()}, {0, round_up(keys_, kLanes)},
                 {bytes(q_.at(task, 0, matrix, rows.begin)), bytes(keys), bytes(room)}, spare);
    float totals[kMostQueries];
    scores.exponentiate(*task.operand<float>(3), totals);
    for (int64_t i = 0; i < rows.size() && op_.zeros_if_nan; ++i) {
      if (totals[i] > 0) continue;
      std::fill_n(scores.row(i), keys_, 0.0F);
      totals[i] = 1;
    }
    mixing_.run({0, rows.size()}, {0, value_width_}, {bytes(room), bytes(values), bytes(y)}, spare);
    for (int64_t i = 0; i < rows.size(); ++i) {
      float* const result = y + (i * y_.row_stride);
      const Vec factor = splat(1 / totals[i]);
      for_each_vector(value_width_, [&](int64_t j, auto lanes) HWY_ATTR {
        lanes.store(lanes.load(result + j) * factor, result + j);
      });
      if (!(totals[i] > 0) && op_.zeros_if_masked && scores.sees_nothing(i))
        std::fill_n(result, value_width_, 0.0F);
    }
  }

  ir::Fused op_;
  std::size_t output_;
  int64_t queries_, keys_, key_width_, value_width_;
  /// The stride of the scores, and of the turned keys.
  int64_t row_;
  /// With no mask, `mask_` is unused.
  Matrices q_, k_, v_, mask_, y_;
  Split blocks_, work_;
  Gemm scoring_, mixing_;
  const VectorLoops* loops_ = &vector_loops();
};

Runnable prepare(const Kernel& kernel) {
  return runnable_of(Attention(kernel, kernel.outputs[0].shape()));
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(prepare);
Runnable prepare_attention(const Kernel& kernel) { return HWY_DYNAMIC_DISPATCH(prepare)(kernel); }

}  // namespace weft::cpu
#endif
