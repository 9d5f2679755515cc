// Kernels that move elements, or whole rows, by index. Their operands are row-major.

#include <cstring>
#include <numeric>

#include "backends/cpu/kernels.h"
#include "backends/cpu/reduction_loops.h"
#include "backends/host/indices.h"

namespace weft::cpu {
namespace {

/// Pairs each element of the picked tensor, [outer, picks, inner], with one of the whole tensor.
struct Picking : Around {
  Picking(const Layout& whole, const ir::Indexing& indexing, const Layout& indices)
      : Around(whole, indexing.axis),
        how(indexing),
        picks(how.per_element ? indices.shape[how.axis] : indices.numel()) {}

  /// Calls `move(position in the whole, position in the picked, count)` for these rows, which
  /// count through outer and picks, and these columns.
  template <class Move>
  void for_each_run(const int64_t* indices, Range rows, Range columns, const Move& move) const {
    const int64_t entries = size, width = inner;
    const ir::User user = how.user;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t block = row / picks, first = block * entries,
                    end = std::min((block + 1) * picks, rows.end);
      const int64_t skipped = how.per_element ? 0 : block * picks;
      if (width == 1) {
        for (; row < end; ++row)
          move(first + host::checked_index(indices[row - skipped], entries, user), row, One());
      } else if (how.per_element) {
        for (; row < end; ++row) {
          for (int64_t i = columns.begin; i < columns.end; ++i)
            move(
                ((first + host::checked_index(indices[(row * width) + i], entries, user)) * width) +
                    i,
                (row * width) + i, One());
        }
      } else {
        for (; row < end; ++row)
          move(((first + host::checked_index(indices[row - skipped], entries, user)) * width) +
                   columns.begin,
               (row * width) + columns.begin, columns.size());
      }
    }
  }

  /// A count that is known when compiling turns a copy into one instruction.
  using One = std::integral_constant<int64_t, 1>;

  ir::Indexing how;
  int64_t picks;
};

template <class Visit>
Runnable visit_width(DType dtype, const Visit& visit) {
  const std::size_t bytes = size_of(dtype);
  if (bytes <= 2) return bytes == 1 ? visit(std::uint8_t{}) : visit(std::uint16_t{});
  return bytes == 4 ? visit(std::uint32_t{}) : visit(std::uint64_t{});
}

/// Tasks take different blocks or columns, so that repeated indices are met in one order.
template <class T, class Move>
Runnable scatter(const Kernel& kernel, const Move& move) {
  constexpr int64_t kFewestColumns = 64;
  const Picking shape(kernel.outputs[0].layout, std::get<ir::Scatter>(kernel.op).indexing,
                      kernel.inputs[1].layout);
  const Split blocks(shape.outer, tasks_for(kernel));
  // Narrow tasks each walk all of the indices, so there are only a few.
  const Split columns(shape.inner, std::min<int64_t>(tasks_for(kernel) / blocks.tasks, 4),
                      kFewestColumns);
  const auto run = [=](const Task& task) {
    const Range own = blocks[task.index / columns.tasks];
    const T* values = task.operand<T>(0);
    T* whole = task.operand<T>(2);
    shape.for_each_run(
        task.operand<int64_t>(1), {own.begin * shape.picks, own.end * shape.picks},
        columns[task.index % columns.tasks],
        [&](int64_t to, int64_t from, auto count) { move(whole + to, values + from, count); });
  };
  return {run, blocks.tasks * columns.tasks};
}

}  // namespace

Runnable prepare_gather(const Kernel& kernel) {
  const Picking shape(kernel.inputs[0].layout, std::get<ir::Gather>(kernel.op).indexing,
                      kernel.inputs[1].layout);
  const Split rows(shape.outer * shape.picks, tasks_for(kernel));
  return visit_width(kernel.inputs[0].dtype, [&]<class T>(T) {
    const auto run = [=](const Task& task) {
      const T* whole = task.operand<T>(0);
      T* picked = task.operand<T>(2);
      shape.for_each_run(task.operand<int64_t>(1), rows[task.index], {0, shape.inner},
                         [&](int64_t from, int64_t to, auto count) {
                           std::memcpy(picked + to, whole + from, count * sizeof(T));
                         });
    };
    return Runnable{run, rows.tasks};
  });
}

Runnable prepare_scatter(const Kernel& kernel) {
  const DType dtype = kernel.outputs[0].dtype;
  if (!std::get<ir::Scatter>(kernel.op).adds) {
    return visit_width(dtype, [&]<class T>(T) {
      return scatter<T>(kernel, [](T* to, const T* from, auto count) {
        std::memcpy(to, from, count * sizeof(T));
      });
    });
  }
  const auto add = reduction_loops(ir::Reduce::sum, dtype).accumulate;
  return visit_wide(dtype, [&]<class Signed>(Signed) {
    using T = Wrapping<Signed>;
    return scatter<T>(
        kernel, Overloaded{[](T* to, const T* from, Picking::One) { *to += *from; },
                           [add](T* to, const T* from, int64_t count) { add(to, from, count); }});
  });
}

Runnable prepare_iota(const Kernel& kernel) {
  const Split elements(kernel.outputs[0].layout.numel(), tasks_for(kernel));
  const auto run = [=](const Task& task) {
    const auto [begin, end] = elements[task.index];
    std::iota(task.operand<int64_t>(0) + begin, task.operand<int64_t>(0) + end,
              task.first_row + begin);
  };
  return {run, elements.tasks};
}

}  // namespace weft::cpu
