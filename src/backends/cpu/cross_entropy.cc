#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/host/indices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/cross_entropy.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float largest_of(const float* logits, int64_t classes) {
  Vec largest = splat(-kInfinity);
  for_each_vector(classes, [&](int64_t i, auto lanes) HWY_ATTR {
    largest = maximum(largest, lanes.or_else(lanes.load(logits + i), largest));
  });
  return max_of_lanes(largest);
}

/// The sum of exp(logit - shift). The terms go to `powers`, unless that is null.
HWY_INLINE float sum_of_powers(const float* logits, int64_t classes, float shift, float* powers) {
  Vec total = zero();
  for_each_vector(classes, [&](int64_t i, auto lanes) HWY_ATTR {
    const Vec power = exp(hn::Sub(lanes.load(logits + i), splat(shift)));
    total = hn::Add(total, lanes.or_else(power, zero()));
    if (powers != nullptr) lanes.store(power, powers + i);
  });
  return sum_of_lanes(total);
}

struct Classes {
  int64_t count, ignored_label;
};

void losses(const Task& task, Range rows, Classes classes) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float* logits = task.operand<float>(0) + (row * classes.count);
    const int64_t label = task.operand<int64_t>(1)[row];
    float& loss = task.operand<float>(2)[row];
    loss = 0;
    if (label == classes.ignored_label) continue;
    const float shift = largest_of(logits, classes.count);
    loss = std::log(sum_of_powers(logits, classes.count, shift, nullptr)) -
           (logits[host::checked_label(label, classes.count)] - shift);
  }
}

void gradients(const Task& task, Range rows, Classes classes) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float* logits = task.operand<float>(0) + (row * classes.count);
    const int64_t label = task.operand<int64_t>(1)[row];
    const float row_gradient = task.operand<float>(2)[row];
    float* gradient = task.operand<float>(3) + (row * classes.count);
    if (label == classes.ignored_label) {
      std::fill_n(gradient, classes.count, 0.0F);
      continue;
    }
    float& at_label = gradient[host::checked_label(label, classes.count)];
    const float total =
        sum_of_powers(logits, classes.count, largest_of(logits, classes.count), gradient);
    const float excess_at_label = (at_label / total) - 1;
    for_each_vector(classes.count, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(hn::Mul(lanes.load(gradient + i), splat(row_gradient / total)), gradient + i);
    });
    at_label = excess_at_label * row_gradient;
  }
}

Runnable prepare(const Kernel& kernel) {
  const auto& op = std::get<ir::Fused>(kernel.op);
  const Classes classes{kernel.inputs[0].shape()[1], op.ignore_index};
  const auto run = op.kind == ir::Fused::cross_entropy ? losses : gradients;
  const Split rows(kernel.inputs[0].shape()[0], tasks_for(kernel));
  return {[=](const Task& task) { run(task, rows[task.index], classes); }, rows.tasks};
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(prepare);
Runnable prepare_cross_entropy(const Kernel& kernel) {
  return HWY_DYNAMIC_DISPATCH(prepare)(kernel);
}

}  // namespace weft::cpu
#endif
