// A merge sort in which each element finds its own place: by counting in a short run, and then by a
// binary search of the run that its own is merged with.

#include <algorithm>

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {
namespace {

/// Runs that are sorted: their keys, and where in the line each came from.
struct Runs {
  View keys, origins;
};

/// An unsigned number with the order of the value. NaN is largest, and the zeros are equal.
Code key_for(DType dtype, const Code& x) {
  const DType held = held_as(dtype);
  const int bits = 8 * static_cast<int>(size_of(held));
  const Code top = format("(u{0}(1) << {1})", bits, bits - 1);
  if (held == DType::u32 || held == DType::u64) return x;
  if (!is_floating(held)) return format("(u{}({}) ^ {})", bits, x, top);
  return format("ordered_{}({})", held, x);
}

}  // namespace

void sort_lines(Routine& routine, const Lines& lines, DType key_dtype,
                const std::function<Code(Writer&, const Code&)>& key, const View& order) {
  // Counting takes more work than merging but fewer launches, which is what small sorts pay for.
  const int64_t first_run = lines.numel() < routine.ample_threads() / 8 ? 256 : 32;
  const auto new_runs = [&] {
    const Layout layout = Layout::row_major({lines.size > first_run ? lines.numel() : 0});
    return Runs{routine.temporary(key_dtype, layout), routine.temporary(DType::i64, layout)};
  };
  Runs from = new_runs(), to = new_runs();
  Lines kept = lines;
  kept.size = order.layout.numel() / (lines.outer * lines.inner);
  const auto put = [&](Writer& w, int64_t run, const Code& origin) {
    if (run < lines.size) {
      w.store(to.keys, lines.offset("place"), "key");
      return w.store(to.origins, lines.offset("place"), origin);
    }
    w.line("if (place < {})", number(kept.size));
    w.store(order, kept.offset("place"), origin);
  };

  Writer counting(routine);
  counting.define("KEY(at)", key(counting, lines.offset("at")));
  counting.for_each(lines.axes(), [&] {
    counting.line(R"({0} key = KEY(along);
I first = along - along % {1}, place = first;
UNROLL_SOME for (I other = first; other < min(first + {1}, {2}); ++other) {{
  {0} rival = KEY(other);
  place += I(rival < key || (rival == key && other < along));
}})",
                  key_dtype, first_run, number(lines.size));
    put(counting, first_run, "i64(along)");
  });

  // The passes differ only in numbers, so that they can all be one shader.
  const bool specialized = std::exchange(routine.specializes, false);
  for (int64_t run = first_run; run < lines.size; run *= 2) {
    std::swap(from, to);
    Writer w(routine);
    w.define("KEY(at)", w.load(from.keys, lines.offset("at")));
    w.for_each(lines.axes(), [&] {
      w.line(R"({0} key = KEY(along);
I own = along & ~({1} - 1), other = own ^ {1};
I low = other, high = min(other + {1}, {2});
while (low < high) {{
  I middle = low + (high - low) / 2;
  {0} rival = KEY(middle);
  if (rival < key || (rival == key && other < own)) low = middle + 1; else high = middle;
}}
I place = min(own, other) + (along - own) + (low - other);)",
             key_dtype, number(run), number(lines.size));
      put(w, 2 * run, w.load(from.origins, "index"));
    });
  }
  routine.specializes = specialized;
}

void generate_sort(Routine& routine, const Kernel& kernel) {
  const auto& op = std::get<ir::Sort>(kernel.op);
  const View& x = kernel.inputs[0];
  const auto key = [&](Writer& w, const Code& offset) {
    return format("({}{})", op.descending ? "~" : "", key_for(x.dtype, w.load(x, offset)));
  };
  sort_lines(routine, {x.shape(), op.axis}, size_of(x.dtype) == 8 ? DType::u64 : DType::u32, key,
             kernel.outputs[0]);
}

}  // namespace weft::gpu
