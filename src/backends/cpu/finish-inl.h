// A product's epilogue, on a tile of sums that is still in registers.

#if defined(WEFT_FINISH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_FINISH_INL_H_
#undef WEFT_FINISH_INL_H_
#else
#define WEFT_FINISH_INL_H_
#endif

#include "backends/cpu/finish.h"
#include "backends/cpu/simd-inl.h"
#include "core/os.h"

#undef WEFT_FOR_EACH_SUM
#define WEFT_FOR_EACH_SUM \
  WEFT_UNROLL for (int r = 0; r < kRows; ++r) WEFT_UNROLL for (int v = 0; v < kWidth; ++v)

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// Vector `v` of a row of kWidth, whose last has these lanes.
template <int kWidth, class T, class Last>
HWY_INLINE VecOf<T> load_vector(const T* row, int v, const Last& last) {
  return v + 1 < kWidth ? load(row + (v * kLanesOf<T>)) : last.load(row + (v * kLanesOf<T>));
}

/// The epilogue's memory arrives while the tile multiplies.
template <int kRows, int kColumns>
HWY_INLINE void fetch_results(const Finish& finish, const std::byte* c, const int64_t* rows,
                              int64_t result_bytes = sizeof(float)) {
  WEFT_UNROLL for (int r = 0; r < kRows; ++r) {
    WEFT_UNROLL for (int i = 0; i < kColumns; i += os::kCacheLine / sizeof(float)) {
      prefetch_to_write(reinterpret_cast<const float*>(c + ((rows[r] + i) * result_bytes)));
      if (finish.addend != nullptr) prefetch(finish.addend + rows[r] + i);
    }
  }
}

template <int kRows, int kWidth>
HWY_INLINE void apply_bounds(const Finish& finish, Vec (&sums)[kRows][kWidth]) {
  if (finish.relu) {
    WEFT_FOR_EACH_SUM sums[r][v] = relu(sums[r][v]);
  }
  if (finish.is_capped) {
    WEFT_FOR_EACH_SUM sums[r][v] = at_most(splat(finish.ceiling), sums[r][v]);
  }
}

/// `rows` says where each row of sums lies in the result.
template <int kRows, int kWidth, class Last>
HWY_INLINE void apply(const Finish& finish, Vec (&sums)[kRows][kWidth], const int64_t* rows,
                      const Last& last) {
  if (const float* bias = finish.bias) {
    WEFT_FOR_EACH_SUM sums[r][v] = hn::Add(sums[r][v], load_vector<kWidth>(bias, v, last));
  }
  if (const float* addend = finish.addend) {
    WEFT_FOR_EACH_SUM sums[r][v] =
        hn::Add(sums[r][v], load_vector<kWidth>(addend + rows[r], v, last));
  }
  apply_bounds(finish, sums);
  if (const float* gate = finish.gate) {
    WEFT_FOR_EACH_SUM sums[r][v] = hn::IfThenZeroElse(
        hn::Le(load_vector<kWidth>(gate + rows[r], v, last), zero()), sums[r][v]);
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
