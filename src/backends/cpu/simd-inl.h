// Vector helpers, compiled once for each SIMD target. They also mend what Highway leaves undefined:
// NaN in min and max. Where a type is not named, it is f32.

#if defined(WEFT_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_INL_H_
#undef WEFT_SIMD_INL_H_
#else
#define WEFT_SIMD_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <concepts>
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

template <class T>
using TagOf = hn::ScalableTag<T>;
template <class T>
using VecOf = hn::Vec<TagOf<T>>;
using Tag = TagOf<float>;
using Vec = VecOf<float>;
using Ints = VecOf<std::int32_t>;
using Mask = hn::Mask<Tag>;

template <class T>
inline constexpr int kLanesOf = static_cast<int>(hn::MaxLanes(TagOf<T>()));
inline constexpr int kLanes = kLanesOf<float>;
/// WebAssembly may run on any processor, so it takes the fewest.
inline constexpr int kRegisters = HWY_ARCH_WASM || (HWY_ARCH_X86 && kLanes < 16) ? 16 : 32;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <class T = float>
HWY_INLINE VecOf<T> zero() {
  return hn::Zero(TagOf<T>());
}
template <class T = float>
HWY_INLINE VecOf<T> splat(std::type_identity_t<T> value) {
  return hn::Set(TagOf<T>(), value);
}
template <class T>
HWY_INLINE VecOf<T> load(const T* from) {
  return hn::LoadU(TagOf<T>(), from);
}
template <class T>
HWY_INLINE void store(VecOf<T> value, T* to) {
  hn::StoreU(value, TagOf<T>(), to);
}

/// The same bits.
HWY_INLINE Ints as_ints(Vec x) { return hn::BitCast(TagOf<std::int32_t>(), x); }
HWY_INLINE Vec as_floats(Ints x) { return hn::BitCast(Tag(), x); }

/// The first and the second of the two bf16 in each lane.
HWY_INLINE Vec first_bf16(Vec pairs) {
  return hn::BitCast(Tag(), hn::ShiftLeft<16>(hn::BitCast(TagOf<std::uint32_t>(), pairs)));
}
HWY_INLINE Vec second_bf16(Vec pairs) {
  return as_floats(hn::And(as_ints(pairs), splat<std::int32_t>(-0x10000)));
}

/// Hides a sum from the compiler, which would otherwise spend an instruction on it at each use.
template <class T>
HWY_INLINE const T* opaque(const T* address) {
  asm("" : "+r"(address));
  return address;
}

/// Into the second-level cache.
HWY_INLINE void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

/// Also takes the line from any other core that has it. GCC would need a flag to emit this.
HWY_INLINE void prefetch_to_write(const float* address) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("prefetchw %0" : : "m"(*address));
#else
  __builtin_prefetch(address, 1);
#endif
}

/// All lanes, with the interface of Part.
template <class T = float>
struct Whole {
  static HWY_INLINE VecOf<T> load(const T* from) { return HWY_NAMESPACE::load(from); }
  static HWY_INLINE void store(VecOf<T> value, T* to) { HWY_NAMESPACE::store(value, to); }
  static HWY_INLINE VecOf<T> or_else(VecOf<T> value, VecOf<T> /*filler*/) { return value; }
};

/// The first lanes of a vector, from one to all. Memory past them is never touched.
template <class T = float>
class Part {
 public:
  HWY_INLINE explicit Part(int64_t count) : mask_(hn::FirstN(TagOf<T>(), count)), count_(count) {}

  /// The other lanes are 0.
  HWY_INLINE VecOf<T> load(const T* from) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return hn::MaskedLoad(mask_, TagOf<T>(), from);
#else
    // Lane by lane, since a call to memcpy would spill every vector register.
    T lanes[kLanesOf<T>] = {from[0]};
    WEFT_UNROLL for (int i = 1; i < kLanesOf<T>; ++i) lanes[i] = i < count_ ? from[i] : T{};
    return HWY_NAMESPACE::load(lanes);
#endif
  }

  HWY_INLINE void store(VecOf<T> value, T* to) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    hn::BlendedStore(value, mask_, TagOf<T>(), to);
#else
    // AVX2's masked store takes some forty operations on AMD's processors.
    if (count_ == kLanesOf<T>) return HWY_NAMESPACE::store(value, to);
    store_in_pieces(TagOf<T>(), value, to);
#endif
  }

  HWY_INLINE VecOf<T> or_else(VecOf<T> value, VecOf<T> filler) const {
    return hn::IfThenElse(mask_, value, filler);
  }

 private:
  template <class D>
  HWY_INLINE void store_in_pieces(D /*tag*/, [[maybe_unused]] hn::Vec<D> value,
                                  [[maybe_unused]] T* to) const {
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

  hn::Mask<TagOf<T>> mask_;
  int64_t count_;
};

/// Calls `visit(i, lanes)` for each vector of `count` elements, with Whole or Part lanes.
template <class T = float, class Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  int64_t i = 0;
  for (; i + kLanesOf<T> <= count; i += kLanesOf<T>) visit(i, Whole<T>());
  if (i < count) visit(i, Part<T>(count - i));
}

inline constexpr bool kMaxGivesSecondOnNan = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

template <class V>
using LaneOf = hn::TFromD<hn::DFromV<V>>;

template <class V>
HWY_INLINE V maximum(V a, V b) {
  if constexpr (std::floating_point<LaneOf<V>>) {
    if (kMaxGivesSecondOnNan) return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b));
    return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
  } else {
    return hn::Max(a, b);
  }
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  if constexpr (std::floating_point<LaneOf<V>>) {
    if (kMaxGivesSecondOnNan) return hn::IfThenElse(hn::IsNaN(a), a, hn::Min(a, b));
    return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
  } else {
    return hn::Min(a, b);
  }
}

/// These keep a NaN in x. The bound must be a number.
HWY_INLINE Vec at_least(Vec bound, Vec x) {
  return kMaxGivesSecondOnNan ? hn::Max(bound, x) : hn::IfThenElse(hn::Lt(x, bound), bound, x);
}
HWY_INLINE Vec at_most(Vec bound, Vec x) {
  return kMaxGivesSecondOnNan ? hn::Min(bound, x) : hn::IfThenElse(hn::Gt(x, bound), bound, x);
}

HWY_INLINE Vec relu(Vec x) { return at_least(zero(), x); }

/// a * b + c, which wraps for integers.
template <class V>
HWY_INLINE V multiply_add(V a, V b, V c) {
  if constexpr (std::floating_point<LaneOf<V>>) {
    return hn::MulAdd(a, b, c);
  } else {
    return hn::Add(hn::Mul(a, b), c);
  }
}

/// Left to itself, GCC moves the sums of an unrolled loop from register to register.
template <class V>
HWY_INLINE void add_in_place(V& sum, V a, V b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if constexpr (std::same_as<V, Vec>) {
    asm("vfmadd231ps %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return;
  }
#endif
  sum = multiply_add(a, b, sum);
#if HWY_ARCH_ARM_A64 && HWY_COMPILER_GCC_ACTUAL
  // Here it would load every factor first, and spill sums to make room for them.
  if constexpr (std::same_as<V, Vec>) asm volatile("" : "+w"(sum.raw));
#endif
}

template <class V, std::size_t kCount>
HWY_INLINE V polynomial(V x, const double (&highest_first)[kCount]) {
  using T = LaneOf<V>;
  V y = splat<T>(static_cast<T>(highest_first[0]));
  WEFT_UNROLL for (std::size_t i = 1; i < kCount; ++i) y =
      hn::MulAdd(y, x, splat<T>(static_cast<T>(highest_first[i])));
  return y;
}

template <class V>
HWY_INLINE LaneOf<V> sum_of_lanes(V x) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), x));
}

template <bool kLargest, class V>
HWY_INLINE LaneOf<V> extreme_of_lanes(V x) {
  const hn::DFromV<V> tag;
  if constexpr (std::floating_point<LaneOf<V>>) {
    if (!hn::AllFalse(tag, hn::IsNaN(x))) return std::numeric_limits<LaneOf<V>>::quiet_NaN();
  }
  return hn::GetLane(kLargest ? hn::MaxOfLanes(tag, x) : hn::MinOfLanes(tag, x));
}

/// Combines `term(i, lanes)` over a row, in several chains so that latency is hidden.
template <class Term, class Combine>
HWY_INLINE Vec fold_row(int64_t length, Vec identity, const Term& term, const Combine& combine) {
  constexpr int kChains = 4;
  Vec chains[kChains] = {identity, identity, identity, identity};
  int64_t done = 0;
  for (; done + (kChains * kLanes) <= length; done += kChains * kLanes) {
    WEFT_UNROLL for (int i = 0; i < kChains; ++i) chains[i] =
        combine(chains[i], term(done + (i * kLanes), Whole<>()));
  }
  Vec total = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  for_each_vector(length - done, [&](int64_t i, auto lanes) HWY_ATTR {
    total = combine(total, lanes.or_else(term(done + i, lanes), identity));
  });
  return total;
}

/// In two levels, so that a long sum does not drift.
template <class Term>
HWY_INLINE float sum_over(int64_t length, const Term& term) {
  constexpr int64_t kLevel = 1 << 13;
  double total = 0;
  for (int64_t first = 0; first < length; first += kLevel) {
    total += sum_of_lanes(fold_row(
        std::min(kLevel, length - first), zero(),
        [&](int64_t i, auto lanes) HWY_ATTR { return term(first + i, lanes); },
        [](Vec a, Vec b) HWY_ATTR { return hn::Add(a, b); }));
  }
  return static_cast<float>(total);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
