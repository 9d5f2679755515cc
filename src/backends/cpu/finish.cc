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

Curve find_curve(plan::Curve curve) {
  constexpr std::array<Curve, 5> kCurves{nullptr, apply<gelu>, apply<silu>, apply<hardswish>,
                                         apply<leaky_relu>};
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
      narrowing_(product.narrowing()),
      columns_(narrowing_ == ir::Narrowing::bytes ? product.inputs[2].shape()[1] : 0),
      result_bytes_(static_cast<std::int64_t>(size_of(product.outputs[0].dtype))),
      has_one_scale_(epilogue_.scale &&
                     product.inputs[*epilogue_.scale].layout.distinct_elements() == 1),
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

Finish Finisher::for_task(const host::Task& task, IntegerFinish& room) const {
  Finish finish = for_task(task);
  if (!sums_integers(narrowing_)) return finish;
  finish.integer = &room;
  if (narrowing_ == ir::Narrowing::bytes) room.offsets = task.operand<std::int32_t>(2) + columns_;
  if (epilogue_.integer_bias) room.bias = task.operand<std::int32_t>(*epilogue_.integer_bias);
  room.converts_to_f32 = epilogue_.converts_to_f32;
  if (has_one_scale_) room.scale = *task.operand<float>(epilogue_.scale.value_or(0));
  if (epilogue_.scale && !has_one_scale_) room.scales = task.operand<float>(*epilogue_.scale);
  room.result_bytes = result_bytes_;
  if (const auto& steps = epilogue_.requantizing) {
    const auto number = [&](const plan::Uniform& x) {
      const void* const bits = x.input ? task.operand<const void>(*x.input) : &x.bits;
      return read_as<float>(bits, x.dtype);
    };
    room.curve = std::exchange(finish.curve, nullptr);
    if (steps->divisor) room.divisor = number(*steps->divisor);
    room.zero = number(steps->zero);
    room.lowest = steps->is_signed ? -128 : 0;
    room.subtrahend = static_cast<std::int32_t>(number(steps->subtrahend));
  }
  return finish;
}

}  // namespace weft::cpu
#endif
