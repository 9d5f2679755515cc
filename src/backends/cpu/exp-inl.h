// The exponential, which several kernels inline. Highway's is wrong outside its range.

#if defined(WEFT_EXP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_EXP_INL_H_
#undef WEFT_EXP_INL_H_
#else
#define WEFT_EXP_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// x times 2 to the power n, a whole number from -252 to 254.
HWY_INLINE Vec scale_by_power_of_two(Vec x, Vec n) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return Vec{_mm512_maskz_scalef_ps(0xFFFF, x.raw, n.raw)};
#else
  // In two halves, each of which is a normal number.
  const hn::RebindToSigned<Tag> integers;
  const auto whole = hn::ConvertTo(integers, n), half = hn::ShiftRight<1>(whole);
  const auto power = [&](auto exponent) HWY_ATTR {
    return hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(integers, 127))));
  };
  return hn::Mul(hn::Mul(x, power(half)), power(hn::Sub(whole, half)));
#endif
}

/// For x from -105 to 89, in half the operations of Highway's.
HWY_INLINE Vec exp_in_range(Vec x) {
  // Adding this leaves no bits for a fraction.
  const Vec rounder = splat(0x1.8p23F);
  const Vec n = hn::Sub(hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder), rounder);
  // ln 2 in two parts, the first so short that its product is exact.
  const Vec r = hn::NegMulAdd(n, splat(1.42860677e-6F), hn::NegMulAdd(n, splat(0.693145752F), x));
  Vec y = splat(0.00139262508F);
  for (const float coefficient : {0.00836323288F, 0.0416665542F, 0.166665767F, 0.5F, 1.0F, 1.0F})
    y = hn::MulAdd(y, r, splat(coefficient));
  return scale_by_power_of_two(y, n);
}

template <class V>
HWY_INLINE V exp(V x) {
  using T = LaneOf<V>;
  // Past these bounds the result is 0 or infinity already.
  constexpr T kLowest = sizeof(T) == 4 ? -105 : -746, kHighest = sizeof(T) == 4 ? 89 : 710;
  const V bounded = hn::Min(hn::Max(x, splat<T>(kLowest)), splat<T>(kHighest));
  if constexpr (sizeof(T) == 4) {
    return hn::IfThenElse(hn::IsNaN(x), x, exp_in_range(bounded));
  } else {
    return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(TagOf<T>(), bounded));
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
