// The host's simple loops, compiled again with each target's instructions.

#include "backends/cpu/element_loops.h"
#include "backends/host/arithmetic.h"
#include "backends/host/elementwise.h"
#include "core/util.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/arithmetic_loops.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

struct ForThisTarget {
  template <class Body>
  static HWY_FLATTEN void run(const void* const* arguments, void* result, int64_t count) {
    Body::run(arguments, result, count);
  }
};

template <class T>
using Loops = host::Arithmetic<ForThisTarget, T>;

template <class T>
concept Common = OneOf<T, bool, std::uint8_t, std::int32_t, int64_t, std::uint64_t, float, double>;

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
using HalfTag = hn::Rebind<hwy::float16_t, Tag>;

HWY_INLINE Vec load_f16(const Float16* from) {
  return hn::PromoteTo(Tag(), hn::LoadU(HalfTag(), reinterpret_cast<const hwy::float16_t*>(from)));
}

HWY_INLINE void store_f16(Vec x, Float16* to) {
  hn::StoreU(hn::DemoteTo(HalfTag(), x), HalfTag(), reinterpret_cast<hwy::float16_t*>(to));
}
#endif

/// The processor converts f16, where the portable way takes a dozen operations.
template <bool kWidens>
void convert_f16(const void* const* arguments, void* result, int64_t count) {
  using From = std::conditional_t<kWidens, Float16, float>;
  using To = std::conditional_t<kWidens, float, Float16>;
  const auto* from = static_cast<const From*>(arguments[0]);
  auto* to = static_cast<To*>(result);
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  for (; i + kLanes <= count; i += kLanes) {
    if constexpr (kWidens) {
      store(load_f16(from + i), to + i);
    } else {
      store_f16(load(from + i), to + i);
    }
  }
#endif
  for (; i < count; ++i) to[i] = convert<To>(from[i]);
}

/// The commonest f16 operations in one pass, rather than one more for each conversion.
template <ir::Binary::Kind kKind>
void combine_f16(const void* const* arguments, void* result, int64_t count) {
  const auto *a = static_cast<const Float16*>(arguments[0]),
             *b = static_cast<const Float16*>(arguments[1]);
  auto* c = static_cast<Float16*>(result);
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  for (; i + kLanes <= count; i += kLanes) {
    const Vec x = load_f16(a + i), y = load_f16(b + i);
    if constexpr (kKind == ir::Binary::add) store_f16(hn::Add(x, y), c + i);
    if constexpr (kKind == ir::Binary::sub) store_f16(hn::Sub(x, y), c + i);
    if constexpr (kKind == ir::Binary::mul) store_f16(hn::Mul(x, y), c + i);
    if constexpr (kKind == ir::Binary::maximum) store_f16(maximum(x, y), c + i);
    if constexpr (kKind == ir::Binary::minimum) store_f16(minimum(x, y), c + i);
    if constexpr (kKind == ir::Binary::div) store_f16(hn::Div(x, y), c + i);
  }
#endif
  const std::array<const void*, 2> rest{a + i, b + i};
  if (i < count)
    host::loop_for({ir::Binary{kKind}, DType::f16}, DType::f16)(rest.data(), c + i, count - i);
}

[[maybe_unused]] ElementLoop f16_loop(const ir::Unary& op) { return Loops<Float16>::sign_loop(op); }
[[maybe_unused]] ElementLoop f16_loop(const ir::Select& /*op*/) { return nullptr; }
[[maybe_unused]] ElementLoop f16_loop(const ir::Binary& op) {
  using enum ir::Binary::Kind;
  constexpr std::array kLoops{combine_f16<add>,     combine_f16<sub>,     combine_f16<mul>,
                              combine_f16<maximum>, combine_f16<minimum>, combine_f16<div>};
  return op.kind <= div ? kLoops.at(op.kind) : nullptr;
}

template <class From, class To>
ElementLoop cast_between() {
  constexpr bool kWithF32 = std::same_as<From, float> || std::same_as<To, float>;
  if constexpr (kWithF32 && OneOf<Float16, From, To>) {
    return convert_f16<std::same_as<To, float>>;
  } else if constexpr ((Common<From> && Common<To>) || kWithF32) {
    return Loops<From>::template cast_loop<To>();
  } else {
    return nullptr;
  }
}

ElementLoop find_arithmetic([[maybe_unused]] const plan::Instruction& instruction,
                            [[maybe_unused]] DType dtype) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  return nullptr;  // The host's own loops are these already.
#else
  return visit_dtype(dtype, [&]<class T>(T) {
    const Overloaded loops{
        [](const OneOf<ir::Unary, ir::Binary, ir::Select> auto& op) -> ElementLoop {
          if constexpr (Common<T> || std::same_as<T, BFloat16>) return Loops<T>::loop_for(op);
          if constexpr (std::same_as<T, Float16>) return f16_loop(op);
          return nullptr;
        },
        [](const ir::Cast& cast) {
          return visit_dtype(cast.dtype, []<class To>(To) { return cast_between<T, To>(); });
        },
        [](const auto&) { return ElementLoop{}; },
    };
    return std::visit(loops, instruction.op);
  });
#endif
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(find_arithmetic);
ElementLoop arithmetic_loop(const plan::Instruction& instruction, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_arithmetic)(instruction, dtype);
}

}  // namespace weft::cpu
#endif
