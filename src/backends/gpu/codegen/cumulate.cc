// A thread runs along a line. Where lines are few and long they are cut into segments: one pass
// sums up each, those sums are cumulated in turn, and a last pass starts each from the one before.

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {
namespace {

using ir::Binary;
using ir::Cumulate;

class Segments {
 public:
  Segments(Routine& routine, const Kernel& kernel)
      : routine_(routine),
        kernel_(kernel),
        op_(std::get<Cumulate>(kernel.op)),
        dtype_(held_as(kernel.inputs[0].dtype)),
        lines_(kernel.inputs[0].shape(), op_.axis),
        segments_(lines_) {
    constexpr int64_t kSegment = 32;
    const bool keeps_busy =
        lines_.inner > 1 && lines_.outer * lines_.inner >= routine.ample_threads() / 2;
    length_ = keeps_busy || lines_.size <= 2 * kSegment ? lines_.size : kSegment;
    segments_.size = ceil_div(lines_.size, length_);
  }

  void generate() const {
    std::optional<View> carries;
    if (segments_.size > 1) {
      Kernel inner{Cumulate{op_.kind, 1}, {}, {for_each_segment()}};
      for (std::size_t i = 0; i < kernel_.inputs.size(); ++i)
        inner.inputs.push_back(for_each_segment());
      summarize(inner.inputs);
      generate_cumulate(routine_, inner);
      carries = inner.outputs[0];
    }
    const View& output = kernel_.outputs[0];
    Writer w(routine_);
    w.for_each(segments_.axes(), [&] {
      walk(w, carries, [&] { w.store(output, "at", narrowed(output.dtype, "y")); });
    });
  }

 private:
  View for_each_segment() const {
    return routine_.temporary(
        dtype_, Layout::row_major({segments_.outer, segments_.size, segments_.inner}));
  }

  /// A linear segment as a whole multiplies by the product of its factors, and adds its own result.
  void summarize(const std::vector<View>& summaries) const {
    const bool is_linear = op_.kind == Cumulate::linear;
    Writer w(routine_);
    w.for_each(segments_.axes(), [&] {
      w.line("{} gain = {};", dtype_, literal(1, dtype_));
      walk(w, std::nullopt, [&] {
        if (is_linear) w.line("gain = {};", apply(Binary::mul, dtype_, "gain", "a"));
      });
      if (is_linear) w.store(summaries.front(), "index", "gain");
      w.store(summaries.back(), "index", "y");
    });
  }

  /// Runs along a segment, with "y" the result so far and "at" the offset.
  void walk(Writer& w, const std::optional<View>& carries,
            const std::function<void()>& each_step) const {
    w.line("{} y = {};", dtype_, literal(0, dtype_));
    w.line("bool started = {};", carries ? "along > 0" : "false");
    if (carries) w.line("if (started) y = {};", w.load(*carries, segments_.offset("along - 1")));
    w.line("UNROLL_SOME for (I i = along * {0}; i < min((along + 1) * {0}, {1}); ++i) {{",
           number(length_), number(lines_.size));
    w.line("I at = {};", lines_.offset(op_.reverse ? number(lines_.size - 1) + " - i" : "i"));
    w.line("{} a = {}, b = {};", dtype_, w.load(kernel_.inputs.front(), "at"),
           w.load(kernel_.inputs.back(), "at"));
    const Code next =
        op_.kind == Cumulate::linear
            ? multiply_add(dtype_, "a", "y", "b")
            : apply(op_.kind == Cumulate::sum ? Binary::add : Binary::mul, dtype_, "y", "a");
    w.line("y = started ? {} : b;\nstarted = true;", next);
    each_step();
    w.text("}");
  }

  Routine& routine_;
  const Kernel& kernel_;
  const Cumulate& op_;
  DType dtype_;
  Lines lines_, segments_;
  int64_t length_;
};

}  // namespace

void generate_cumulate(Routine& routine, const Kernel& kernel) {
  Segments(routine, kernel).generate();
}

}  // namespace weft::gpu
