// The exponential, which several kernels inline. Highway's is wrong outside its range.

#if defined(WEFT_EXP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_EXP_INL_H_
#undef WEFT_EXP_INL_H_
#else
#define WEFT_EXP_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V exp(V x) {
  using T = LaneOf<V>;
  // Past these bounds the result is 0 or infinity already.
  constexpr T kLowest = sizeof(T) == 4 ? -105 : -746, kHighest = sizeof(T) == 4 ? 89 : 710;
  const V bounded = hn::Min(hn::Max(x, splat<T>(kLowest)), splat<T>(kHighest));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(TagOf<T>(), bounded));
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
