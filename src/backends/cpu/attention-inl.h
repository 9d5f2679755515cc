// What the kernels for attention and for its gradient share.

#if defined(WEFT_ATTENTION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ATTENTION_INL_H_
#undef WEFT_ATTENTION_INL_H_
#else
#define WEFT_ATTENTION_INL_H_
#endif

#include "backends/cpu/curves-inl.h"
#include "backends/cpu/gemm.h"
#include "backends/cpu/stream.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// One matrix for each head of each sequence.
struct Matrices {
  /// For results of this shape.
  Matrices(const Layout& layout, Extents shape, int64_t height, int64_t width) {
    const int rank = static_cast<int>(shape.size());
    shape[rank - 2] = height;
    shape[rank - 1] = width;
    const Layout whole = layout.broadcast(shape);
    batch = whole.axes(0, rank - 2);
    row_stride = whole.strides[rank - 2];
    step = whole.strides[rank - 1];
  }

  float* at(const Task& task, std::size_t operand, int64_t matrix, int64_t row = 0) const {
    return task.operand<float>(operand) + batch.distance_to(matrix) + (row * row_stride);
  }
  Grid grid(const Task& task, std::size_t operand, int64_t matrix, int64_t row = 0) const {
    return {reinterpret_cast<std::byte*>(at(task, operand, matrix, row)), row_stride, step};
  }

  Layout batch;
  int64_t row_stride, step;
};

inline std::byte* bytes(float* elements) { return reinterpret_cast<std::byte*>(elements); }

/// Copies a matrix into rows that lie `pitch` apart, with zeros to fill the last vector of each.
inline void fetch_padded(Grid from, float* to, int64_t pitch, int64_t rows, int64_t length,
                         const VectorLoops& loops) {
  for (int64_t i = 0; i < rows; ++i)
    store(zero(), to + (i * pitch) + round_up(length, kLanes) - kLanes);
  copy_grid(from, {bytes(to), pitch, 1}, rows, length, sizeof(float), loops);
}

/// Rows of scores, each with room for whole vectors.
struct Scores {
  float* row(int64_t i) const { return first + (i * pitch); }
  const float* mask_of(int64_t i) const {
    return mask != nullptr ? mask + (i * mask_pitch) : nullptr;
  }

  /// Turns them into the softmax's numerators, and gives each row's denominator.
  HWY_INLINE void exponentiate(float scale, float* totals) const {
    // In passes, so that one row's chain of steps overlaps the next's.
    for (int64_t i = 0; i < rows; ++i) totals[i] = scale_and_mask(i, scale);
    for (int64_t i = 0; i < rows; ++i) totals[i] = powers_below(i, totals[i]);
    for (int64_t i = 0; i < rows && is_causal; ++i)
      std::fill(row(i) + seen_by(i), row(i) + keys, 0);
  }

  int64_t seen_by(int64_t i) const {
    return is_causal ? std::max<int64_t>(keys - (rows - 1 - i), 0) : keys;
  }

  bool sees_nothing(int64_t i) const {
    return mask != nullptr && std::count(mask_of(i), mask_of(i) + keys, -kInfinity) == keys;
  }

  /// Returns the largest score, or any if one is NaN.
  HWY_INLINE float scale_and_mask(int64_t query, float scale) const {
    float* const scores = row(query);
    const float* const added = mask_of(query);
    const auto logit = [&](int64_t i, auto lanes) HWY_ATTR {
      const Vec x = hn::MulAdd(load(scores + i), splat(scale),
                               added != nullptr ? lanes.load(added + i) : zero());
      store(x, scores + i);
      return x;
    };
    return hn::GetLane(
        hn::MaxOfLanes(Tag(), fold_row(seen_by(query), splat(-kInfinity), logit,
                                       [](Vec a, Vec b) HWY_ATTR { return hn::Max(a, b); })));
  }

  /// Returns their sum.
  HWY_INLINE float powers_below(int64_t query, float largest) const {
    float* const scores = row(query);
    return sum_over(seen_by(query), [&](int64_t i, auto /*lanes*/) HWY_ATTR {
      const Vec power = PowerOfTwo((load(scores + i) - splat(largest)) * splat(kLog2E)).value();
      store(power, scores + i);
      return power;
    });
  }

  float* first;
  int64_t pitch, rows, keys;
  /// Null if there is none.
  const float* mask;
  int64_t mask_pitch;
  /// Each row then sees one key fewer than the next.
  bool is_causal = false;
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
