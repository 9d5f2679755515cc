#include "backends/cpu/reduction_loops.h"

#include "backends/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/reduction_loops.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

using ir::Reduce;

template <class T, Reduce::Kind kKind>
struct Reducer {
  using V = VecOf<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr int kStep = kLanesOf<T>;

  static HWY_INLINE V identity() {
    constexpr T kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    return splat<T>(std::array<T, 4>{0, 1, kLowest, kHighest}[kKind]);
  }

  static HWY_INLINE V combine(V a, V b) {
    if constexpr (kKind == Reduce::sum) return hn::Add(a, b);
    if constexpr (kKind == Reduce::prod) return hn::Mul(a, b);
    if constexpr (kKind == Reduce::amax) return maximum(a, b);
    if constexpr (kKind == Reduce::amin) return minimum(a, b);
  }

  static HWY_INLINE T combine_lanes(V x) {
    if constexpr (kKind == Reduce::sum) {
      return sum_of_lanes(x);
    } else if constexpr (kKind == Reduce::prod) {
      T lanes[kStep];
      store(x, lanes);
      for (int width = kStep / 2; width > 0; width /= 2) {
        for (int i = 0; i < width; ++i) lanes[i] *= lanes[i + width];
      }
      return lanes[0];
    } else {
      return extreme_of_lanes < kKind == Reduce::amax > (x);
    }
  }

  static void accumulate(void* into, const void* from, int64_t count) {
    auto* totals = static_cast<T*>(into);
    for_each_vector<T>(count, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(combine(lanes.load(totals + i), lanes.load(static_cast<const T*>(from) + i)),
                  totals + i);
    });
  }

  static void reduce_rows(void* totals, const void* from, int64_t rows, int64_t row_length) {
    constexpr int kChains = 4;  // Enough to hide the latency of an add.
    const auto* values = static_cast<const T*>(from);
    for (int64_t row = 0; row < rows; ++row, values += row_length) {
      V chains[kChains] = {identity(), identity(), identity(), identity()};
      int64_t done = 0;
      for (; done + (kChains * kStep) <= row_length; done += kChains * kStep) {
        WEFT_UNROLL for (int i = 0; i < kChains; ++i) chains[i] =
            combine(chains[i], load(values + done + (i * kStep)));
      }
      V total = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
      for_each_vector<T>(row_length - done, [&](int64_t i, auto lanes) HWY_ATTR {
        total = combine(total, lanes.or_else(lanes.load(values + done + i), identity()));
      });
      static_cast<T*>(totals)[row] = combine_lanes(total);
    }
  }

  static constexpr ReductionLoops kLoops{accumulate, reduce_rows};
};

float dot(const float* a, const float* b, int64_t count) {
  const auto product = [&](int64_t i, auto lanes)
                           HWY_ATTR { return hn::Mul(lanes.load(a + i), lanes.load(b + i)); };
  return sum_over(count, product);
}

DotLoop find_dot() { return dot; }

ReductionLoops find_reduction(Reduce::Kind kind, DType dtype) {
  return visit_wide(dtype, [&]<class T>(T) {
    return std::array{Reducer<Wrapping<T>, Reduce::sum>::kLoops,
                      Reducer<Wrapping<T>, Reduce::prod>::kLoops, Reducer<T, Reduce::amax>::kLoops,
                      Reducer<T, Reduce::amin>::kLoops}
        .at(kind);
  });
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(find_dot);
DotLoop dot_loop() { return HWY_DYNAMIC_DISPATCH(find_dot)(); }

HWY_EXPORT(find_reduction);
ReductionLoops reduction_loops(ir::Reduce::Kind kind, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_reduction)(kind, dtype);
}

}  // namespace weft::cpu
#endif
