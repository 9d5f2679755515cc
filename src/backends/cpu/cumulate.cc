// Running sums and products of row-major operands. Floats run in f64, so that they do not drift.

#include "backends/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/cumulate.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

using ir::Cumulate;

template <class T, Cumulate::Kind kKind>
class Running {
 public:
  Running(const Kernel& kernel, const Cumulate& op)
      : shape_(kernel.inputs[0].layout, op.axis),
        reverse_(op.reverse),
        bands_(ceil_div(shape_.inner, kBand)),
        work_(shape_.inner == 1 ? ceil_div(shape_.outer, kRowsAtOnce) : shape_.outer * bands_,
              tasks_for(kernel)) {}

  int64_t tasks() const { return work_.tasks; }

  void operator()(const Task& task) const {
    for (auto [item, end] = work_[task.index]; item < end; ++item) {
      if (shape_.inner > 1) {
        const int64_t column = item % bands_ * kBand;
        run(task, (item / bands_ * shape_.size * shape_.inner) + column,
            std::min(kBand, shape_.inner - column), Fixed<1>());
      } else if ((item + 1) * kRowsAtOnce <= shape_.outer) {
        run(task, item * kRowsAtOnce * shape_.size, Fixed<kRowsAtOnce>(), shape_.size);
      } else {
        for (int64_t row = item * kRowsAtOnce; row < shape_.outer; ++row)
          run(task, row * shape_.size, Fixed<1>(), 0);
      }
    }
  }

 private:
  using Total = std::conditional_t<std::floating_point<T>, double, T>;
  template <int64_t kValue>
  using Fixed = std::integral_constant<int64_t, kValue>;
  /// Several lines go together, since each step of one waits for the last.
  static constexpr int64_t kBand = 256, kRowsAtOnce = 4;

  /// `lines` of them, which start at `first` and lie `apart`.
  HWY_INLINE void run(const Task& task, int64_t first, auto lines, auto apart) const {
    constexpr bool kLinear = kKind == Cumulate::linear;
    const T* HWY_RESTRICT a = task.operand<T>(0) + first;
    const T* HWY_RESTRICT b = task.operand<T>(kLinear ? 1 : 0) + first;
    T* HWY_RESTRICT y = task.operand<T>(kLinear ? 2 : 1) + first;
    const int64_t step = reverse_ ? -shape_.inner : shape_.inner;
    int64_t at = reverse_ ? (shape_.size - 1) * shape_.inner : 0;
    Total totals[kBand];
    for (int64_t i = 0; i < lines; ++i) totals[i] = y[at + (i * apart)] = b[at + (i * apart)];
    for (int64_t left = shape_.size - 1; left > 0; --left) {
      at += step;
      for (int64_t i = 0; i < lines; ++i) {
        const int64_t here = at + (i * apart);
        totals[i] = kKind == Cumulate::sum ? totals[i] + a[here]
                    : kLinear              ? (totals[i] * a[here]) + b[here]
                                           : totals[i] * a[here];
        y[here] = static_cast<T>(totals[i]);
      }
    }
  }

  Around shape_;
  bool reverse_;
  int64_t bands_;
  Split work_;
};

Runnable prepare(const Kernel& kernel) {
  const auto& op = std::get<Cumulate>(kernel.op);
  return visit_wide(kernel.outputs[0].dtype, [&]<class Signed>(Signed) {
    using T = Wrapping<Signed>;
    const auto runnable = [](const auto& running) { return Runnable{running, running.tasks()}; };
    if (op.kind == Cumulate::sum) return runnable(Running<T, Cumulate::sum>(kernel, op));
    if constexpr (std::floating_point<T>) {
      if (op.kind == Cumulate::linear) return runnable(Running<T, Cumulate::linear>(kernel, op));
    }
    return runnable(Running<T, Cumulate::prod>(kernel, op));
  });
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(prepare);
Runnable prepare_cumulate(const Kernel& kernel) { return HWY_DYNAMIC_DISPATCH(prepare)(kernel); }

}  // namespace weft::cpu
#endif
