// Kernels that move whole rows by index. Their operands are row-major.

#include <cstring>
#include <numeric>

#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_loops.h"
#include "backends/host/indices.h"

namespace weft::cpu {
namespace {

/// The indexed tensor as [outer, size, inner], and the number of indices.
struct Indexing {
  Indexing(const Layout& whole, int axis, const Kernel& kernel)
      : outer(whole.axes(0, axis).numel()),
        size(whole.shape[axis]),
        inner(whole.axes(axis + 1, whole.rank()).numel()),
        indices(kernel.inputs[1].layout.numel()) {}

  int64_t outer, size, inner, indices;
};

/// A row size that is known when compiling turns the copy into one instruction; 0 is for any other.
template <int64_t kRowBytes>
void gather_rows(const Task& task, Range rows, const Indexing& shape, int64_t row_bytes,
                 bool labels) {
  if constexpr (kRowBytes != 0) row_bytes = kRowBytes;
  const auto* indices = task.operand<const int64_t>(1);
  const std::byte* source =
      task.operands[0] + (rows.begin / shape.indices * shape.size * row_bytes);
  for (int64_t row = rows.begin, i = rows.begin % shape.indices; row < rows.end; ++row) {
    const int64_t index = labels ? host::checked_label(indices[i], shape.size)
                                 : host::checked_index(indices[i], shape.size);
    std::memcpy(task.operands[2] + (row * row_bytes), source + (index * row_bytes), row_bytes);
    if (++i < shape.indices) continue;
    i = 0;
    source += shape.size * row_bytes;
  }
}

}  // namespace

Runnable prepare_gather(const Kernel& kernel) {
  const auto op = std::get<ir::Gather>(kernel.op);
  const Indexing shape(kernel.inputs[0].layout, op.axis, kernel);
  const int64_t row_bytes = shape.inner * static_cast<int64_t>(size_of(kernel.inputs[0].dtype));
  const auto gather = row_bytes == 4   ? gather_rows<4>
                      : row_bytes == 8 ? gather_rows<8>
                                       : gather_rows<0>;
  const Split rows(shape.outer * shape.indices, tasks_for(kernel));
  return {[=](const Task& task) { gather(task, rows[task.index], shape, row_bytes, op.labels); },
          rows.tasks};
}

// Tasks take different columns, so that repeated indices add up in one order.
Runnable prepare_scatter_add(const Kernel& kernel) {
  constexpr int64_t kFewestColumns = 64;
  const Indexing shape(kernel.outputs[0].layout, std::get<ir::ScatterAdd>(kernel.op).axis, kernel);
  const Split columns(shape.inner, tasks_for(kernel), kFewestColumns);
  const auto add = vector_loops().reductions[ir::Reduce::sum].accumulate;
  const auto run = [=](const Task& task) {
    const Range own = columns[task.index];
    const auto* indices = task.operand<const int64_t>(1);
    for (int64_t outer = 0; outer < shape.outer; ++outer) {
      const float* values =
          task.operand<float>(0) + (outer * shape.indices * shape.inner) + own.begin;
      float* totals = task.operand<float>(2) + (outer * shape.size * shape.inner) + own.begin;
      for (int64_t row = 0; row < shape.size; ++row)
        std::fill_n(totals + (row * shape.inner), own.size(), 0.0F);
      for (int64_t i = 0; i < shape.indices; ++i) {
        add(totals + (host::checked_index(indices[i], shape.size) * shape.inner),
            values + (i * shape.inner), own.size());
      }
    }
  };
  return {run, columns.tasks};
}

Runnable prepare_iota(const Kernel& kernel) {
  const Split elements(kernel.outputs[0].layout.numel(), tasks_for(kernel));
  const auto run = [=](const Task& task) {
    const auto [begin, end] = elements[task.index];
    std::iota(task.operand<int64_t>(0) + begin, task.operand<int64_t>(0) + end, begin);
  };
  return {run, elements.tasks};
}

}  // namespace weft::cpu
