// f32 vector helpers, compiled once for each SIMD target. They also mend what Highway leaves
// undefined: NaN in min and max, and exp and log outside their ranges.

#if defined(WEFT_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_INL_H_
#undef WEFT_SIMD_INL_H_
#else
#define WEFT_SIMD_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cstdint>
#include <cstring>
#include <limits>

/// Arrays of vectors stay in registers only if every loop over them is unrolled.
#undef WEFT_UNROLL
#define WEFT_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

using Tag = hn::ScalableTag<float>;
using Vec = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;

inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag()));
inline constexpr int kRegisters = HWY_ARCH_X86 && kLanes < 16 ? 16 : 32;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vec zero() { return hn::Zero(Tag()); }
HWY_INLINE Vec splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Tag(), to); }

/// Into the second-level cache.
HWY_INLINE void prefetch(const float* address) { __builtin_prefetch(address, 0, 2); }

/// All lanes, with the interface of Part.
struct Whole {
  static HWY_INLINE Vec load(const float* from) { return HWY_NAMESPACE::load(from); }
  static HWY_INLINE void store(Vec value, float* to) { HWY_NAMESPACE::store(value, to); }
  static HWY_INLINE Vec or_else(Vec value, Vec /*filler*/) { return value; }
};

/// The first lanes of a vector, from one to all. Memory past them is never touched.
class Part {
 public:
  HWY_INLINE explicit Part(int64_t count) : mask_(hn::FirstN(Tag(), count)), count_(count) {}

  /// The other lanes are 0.
  HWY_INLINE Vec load(const float* from) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return hn::MaskedLoad(mask_, Tag(), from);
#else
    float lanes[kLanes] = {};
    std::memcpy(lanes, from, kLanes == 1 ? sizeof lanes : count_ * sizeof(float));
    return HWY_NAMESPACE::load(lanes);
#endif
  }

  HWY_INLINE void store(Vec value, float* to) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    hn::BlendedStore(value, mask_, Tag(), to);
#else
    // AVX2's masked store takes some forty operations on AMD's processors.
    if (count_ == kLanes) return HWY_NAMESPACE::store(value, to);
    store_in_pieces(Tag(), value, to);
#endif
  }

  HWY_INLINE Vec or_else(Vec value, Vec filler) const {
    return hn::IfThenElse(mask_, value, filler);
  }

 private:
  template <class D>
  HWY_INLINE void store_in_pieces(D /*tag*/, [[maybe_unused]] hn::Vec<D> value,
                                  [[maybe_unused]] float* to) const {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (hn::MaxLanes(D()) > 1) {
      constexpr hn::Half<D> kHalf;
      auto rest = hn::LowerHalf(kHalf, value);
      if ((count_ & hn::MaxLanes(kHalf)) != 0) {
        hn::StoreU(rest, kHalf, to);
        to += hn::MaxLanes(kHalf);
        rest = hn::UpperHalf(kHalf, value);
      }
      store_in_pieces(kHalf, rest, to);
    }
#endif
  }

  Mask mask_;
  int64_t count_;
};

/// Calls `visit(i, lanes)` for each vector of `count` elements, with Whole or Part lanes.
template <class Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, Whole());
  if (i < count) visit(i, Part(count - i));
}

HWY_INLINE Vec maximum(Vec a, Vec b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}
HWY_INLINE Vec minimum(Vec a, Vec b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
}
HWY_INLINE Vec relu(Vec x) { return hn::IfThenZeroElse(hn::Lt(x, zero()), x); }

HWY_INLINE float sum_of_lanes(Vec x) { return hn::GetLane(hn::SumOfLanes(Tag(), x)); }

HWY_INLINE float max_of_lanes(Vec x) {
  if (!hn::AllFalse(Tag(), hn::IsNaN(x))) return std::numeric_limits<float>::quiet_NaN();
  return hn::GetLane(hn::MaxOfLanes(Tag(), x));
}

HWY_INLINE Vec exp(Vec x) {
  // Past these bounds the result is 0 or infinity already.
  const Vec bounded = hn::Min(hn::Max(x, splat(-105)), splat(89));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(Tag(), bounded));
}

HWY_INLINE Vec log(Vec x) {
  const Vec positive = hn::IfThenElse(hn::Eq(x, splat(kInfinity)), x, hn::Log(Tag(), x));
  const Vec other = hn::IfThenElse(hn::Eq(x, zero()), splat(-kInfinity),
                                   splat(std::numeric_limits<float>::quiet_NaN()));
  return hn::IfThenElse(hn::Gt(x, zero()), positive, other);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
