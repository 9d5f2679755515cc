#include "backends/cpu/finish.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/finish.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/curves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec gelu(Vec x, Vec /*slope*/) { return quick_gelu(x); }
HWY_INLINE Vec silu(Vec x, Vec /*slope*/) { return x * quick_sigmoid(x); }

HWY_INLINE Vec hardswish(Vec x, Vec /*slope*/) {
  return hn::IfThenElse(hn::Ge(x, splat(3)), x, relu(x + splat(3)) * x * splat(1.0F / 6));
}

HWY_INLINE Vec leaky_relu(Vec x, Vec slope) {
  return hn::IfThenElse(hn::Gt(x, zero()), x, x * slope);
}

/// A few rows at a time, since each is one long chain of steps.
template <Vec (*kCurve)(Vec, Vec)>
HWY_FLATTEN void apply(float* c, const int64_t* rows, int64_t count, int64_t columns, float slope) {
  constexpr int kAtOnce = 4;
  for (int64_t row = 0; row < count; row += kAtOnce) {
    float* places[kAtOnce];
    WEFT_UNROLL for (int i = 0; i < kAtOnce; ++i) places[i] =
        c + rows[std::min(row + i, count - 1)];
    for_each_vector(columns, [&](int64_t column, auto lanes) HWY_ATTR {
      Vec values[kAtOnce];
      WEFT_UNROLL for (int i = 0; i < kAtOnce; ++i) values[i] =
          kCurve(lanes.load(places[i] + column), splat(slope));
      WEFT_UNROLL for (int i = 0; i < kAtOnce; ++i) lanes.store(values[i], places[i] + column);
    });
  }
}

Finish::Curve find_curve(plan::Curve curve) {
  constexpr std::array<Finish::Curve, 5> kCurves{nullptr, apply<gelu>, apply<silu>,
                                                 apply<hardswish>, apply<leaky_relu>};
  return kCurves.at(static_cast<std::size_t>(curve));
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(find_curve);

Finisher::Finisher(const plan::Kernel& product)
    : epilogue_(product.program.code.size() > 1 ? match_epilogue(product).value()
                                                : plan::Epilogue()),
      curve_(HWY_DYNAMIC_DISPATCH(find_curve)(epilogue_.curve)) {}

Finish Finisher::for_task(const host::Task& task) const {
  const auto if_any = [&](std::optional<int> input) {
    return input ? task.operand<const float>(*input) : nullptr;
  };
  return {.bias = if_any(epilogue_.bias),
          .addend = if_any(epilogue_.addend),
          .relu = epilogue_.relu,
          .is_capped = epilogue_.ceiling.has_value(),
          .ceiling = epilogue_.ceiling.value_or(0),
          .gate = if_any(epilogue_.gate),
          .curve = curve_,
          .slope = epilogue_.slope};
}

}  // namespace weft::cpu
#endif
