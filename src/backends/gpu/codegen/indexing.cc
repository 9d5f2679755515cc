// Gathers, scatters and checks. A bad index is reported, and then does nothing.

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {
namespace {

std::uintptr_t word_for(const char* literal) { return reinterpret_cast<std::uintptr_t>(literal); }

/// Writes `position_of(i64 index)`, which gives the size for an index that is out of range.
void add_position_of(Writer& w, const ir::Indexing& how, int64_t size) {
  w.add_report({0, 0, FaultReport::out_of_range,
                word_for(how.user != nullptr ? how.user : "gather"), word_for("index"), size, 1});
  w.line(R"(FN I position_of(i64 index) {{
  i64 position = index < i64(0) ? index + i64({0}) : index;
  if (u64(position) < u64({0})) return I(position);
  report(u64(index));
  return {0};
}})",
         number(size));
}

/// The tensor that is indexed, what is picked from it, and the indices, all as lines.
struct Picking {
  Picking(const ir::Indexing& indexing, const View& whole_view, const View& picked_view,
          const View& index_view)
      : how(indexing), indices(index_view), whole(whole_view.shape(), how.axis), picked(whole) {
    picked.size = how.per_element ? picked_view.shape()[how.axis] : indices.layout.numel();
  }

  Lines index_lines() const { return how.per_element ? picked : Lines({picked.size}, 0); }
  Code index_offset(const Code& pick) const { return how.per_element ? picked.offset(pick) : pick; }
  Code position(Writer& w, const Code& pick) const {
    return format("position_of({})", w.load(indices, index_offset(pick)));
  }

  const ir::Indexing& how;
  const View& indices;
  Lines whole, picked;
};

void scatter_distinct(Routine& routine, const Picking& picking, const Kernel& kernel, bool adds) {
  const View &values = kernel.inputs[0], &target = kernel.outputs[0];
  Writer w(routine);
  add_position_of(w, picking.how, picking.whole.size);
  w.for_each(picking.picked.axes(), [&] {
    w.line("I position = {};\nif (position == {}) return;", picking.position(w, "along"),
           number(picking.whole.size));
    const Code place = picking.whole.offset("position"), value = w.load(values, "index");
    w.store(target, place,
            adds ? narrowed(target.dtype,
                            apply(ir::Binary::add, target.dtype, w.load(target, place), value))
                 : value);
  });
}

/// Sorts the picks by where they go. The first thread of each run of equal ones then does the whole
/// run in order, so the result is the same every time, which atomic additions would not give.
void scatter_in_order(Routine& routine, const Picking& picking, const Kernel& kernel, bool adds) {
  const View &values = kernel.inputs[0], &target = kernel.outputs[0];
  const Lines lines = picking.index_lines();
  const View order = routine.temporary(DType::i64, Layout::row_major({lines.numel()}));
  const DType key = routine.needs_wide_indices ? DType::u64 : DType::u32;
  sort_lines(
      routine, lines, key,
      [&](Writer& w, const Code& offset) {
        const Code index = w.load(picking.indices, offset);
        return format("{0}({1} < i64(0) ? {1} + i64({2}) : {1})", key, index,
                      number(picking.whole.size));
      },
      order);

  Writer w(routine);
  add_position_of(w, picking.how, picking.whole.size);
  w.define("PICK(rank)", format("I({})", w.load(order, picking.index_offset("rank"))));
  w.define("POSITION(rank)", picking.position(w, "PICK(rank)"));
  w.define("VALUE(rank)", w.load(values, picking.picked.offset("PICK(rank)")));
  w.for_each(picking.picked.axes(), [&] {
    w.line(R"(I position = POSITION(along);
if (position == {0} || (along > 0 && POSITION(along - 1) == position)) return;
I last = along, stride = 1;
for (; last + stride < {1} && POSITION(last + stride) == position; stride *= 2) last += stride;
for (stride /= 2; stride > 0; stride /= 2) {{
  if (last + stride < {1} && POSITION(last + stride) == position) last += stride;
}})",
           number(picking.whole.size), number(picking.picked.size));
    const Code place = picking.whole.offset("position");
    if (!adds) return w.store(target, place, "VALUE(last)");
    w.line("{} total = {};", type_of(target.dtype), w.load(target, place));
    w.line("UNROLL_SOME for (I rank = along; rank <= last; ++rank) total = {};",
           apply(ir::Binary::add, target.dtype, "total", "VALUE(rank)"));
    w.store(target, place, narrowed(target.dtype, "total"));
  });
}

}  // namespace

void generate_gather(Routine& routine, const Kernel& kernel) {
  const View &source = kernel.inputs[0], &result = kernel.outputs[0];
  const Picking picking(std::get<ir::Gather>(kernel.op).indexing, source, result, kernel.inputs[1]);
  Writer w(routine);
  add_position_of(w, picking.how, picking.whole.size);
  w.for_each(picking.picked.axes(), [&] {
    w.line("I position = {};", picking.position(w, "along"));
    w.line("{} value = {};", type_of(result.dtype), literal(0, result.dtype));
    w.line("if (position < {}) value = {};", number(picking.whole.size),
           w.load(source, picking.whole.offset("position")));
    w.store(result, "index", "value");
  });
}

void generate_scatter(Routine& routine, const Kernel& kernel) {
  const auto& op = std::get<ir::Scatter>(kernel.op);
  const Picking picking(op.indexing, kernel.outputs[0], kernel.inputs[0], kernel.inputs[1]);
  const bool may_repeat = op.indexing.user != nullptr && picking.picked.size > 1;
  (may_repeat ? scatter_in_order : scatter_distinct)(routine, picking, kernel, op.adds);
}

void generate_check(Routine& routine, const Kernel& kernel) {
  const auto& op = std::get<ir::Check>(kernel.op);
  const View& x = kernel.inputs[0];
  routine.needs_wide_indices = true;
  Writer w(routine);
  const auto add_report = [&](FaultReport::Kind kind, int64_t size = 0, int64_t length = 0) {
    w.add_report({0, 0, kind, word_for(op.user), word_for(op.noun), size, length});
  };
  std::string test;
  if (x.dtype == DType::boolean) {
    add_report(FaultReport::untrue);
    test = "if (value == 0u) {\nreport(u64(0));";
  } else if (x.dtype == DType::f64) {
    add_report(FaultReport::not_whole);
    test = "if (value != trunc_f64(value) || isinf(value)) {\nreport(bits_of_f64(value));";
  } else {
    const int64_t size = op.shape[0].value(), length = op.shape[1].value();
    add_report(FaultReport::out_of_range, size, length);
    test = fmt::format("if (value < i64(0) || value > {}) {{\nreport(u64(value));",
                       number(size - length));
  }
  w.for_each({{"i", x.layout.numel()}}, [&] {
    w.line("{} value = {};", type_of(x.dtype), w.load(x, "i"));
    w.text(test);
    w.line("value = {};\n}}", literal(0, x.dtype));
    w.store(kernel.outputs[0], "i", "value");
  });
}

}  // namespace weft::gpu
