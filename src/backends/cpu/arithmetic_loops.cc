// The host's simple loops, compiled again with each target's instructions.

#include "backends/cpu/element_loops.h"
#include "backends/host/arithmetic.h"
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

/// The processor converts f16, where the portable way takes a dozen operations.
template <bool kWidens>
void convert_f16(const void* const* arguments, void* result, int64_t count) {
  using From = std::conditional_t<kWidens, Float16, float>;
  using To = std::conditional_t<kWidens, float, Float16>;
  const auto* from = static_cast<const From*>(arguments[0]);
  auto* to = static_cast<To*>(result);
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const hn::Rebind<hwy::float16_t, Tag> halves;
  for (; i + kLanes <= count; i += kLanes) {
    if constexpr (kWidens) {
      store(hn::PromoteTo(Tag(),
                          hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from + i))),
            to + i);
    } else {
      hn::StoreU(hn::DemoteTo(halves, load(from + i)), halves,
                 reinterpret_cast<hwy::float16_t*>(to + i));
    }
  }
#endif
  for (; i < count; ++i) to[i] = convert<To>(from[i]);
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
          if constexpr (std::same_as<T, Float16> && std::same_as<decltype(op), const ir::Unary&>)
            return Loops<T>::sign_loop(op);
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
