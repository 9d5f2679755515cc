// A reduction sees its input as [outer, reduced, inner], where inner is the kept axes that lie
// innermost in memory.

#include <algorithm>

#include "backends/cpu/evaluator.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/reduction_loops.h"
#include "core/os.h"

namespace weft::cpu {
namespace {

constexpr int64_t kChunk = Evaluator::kChunk;
/// Sums are taken in two levels, so that a long one does not drift.
constexpr int64_t kChunksInALevel = 256;

struct Arrangement {
  explicit Arrangement(const Kernel& kernel) {
    const auto& op = std::get<ir::Reduce>(kernel.op);
    const Layout& widest = std::ranges::max_element(kernel.inputs, {}, [](const plan::View& view) {
                             return view.layout.distinct_elements();
                           })->layout;
    order = widest.memory_order();
    std::erase_if(order, [&](int axis) { return widest.shape[axis] == 1; });
    const auto is_kept = [&](int axis) { return !op.reduces(axis); };
    const auto first_inner = std::find_if_not(order.rbegin(), order.rend(), is_kept).base();
    const auto first_reduced = std::stable_partition(order.begin(), first_inner, is_kept);
    outer = widest.with_axes({order.begin(), first_reduced}).numel();
    reduced = widest.with_axes({first_reduced, first_inner}).numel();
    inner = widest.with_axes({first_inner, order.end()}).numel();
  }

  AxisOrder order;
  int64_t outer, reduced, inner;
};

class Reduction {
 public:
  explicit Reduction(const Kernel& kernel)
      : shape_(kernel),
        evaluator_(kernel, {}, shape_.order),
        output_(kernel.outputs[0].layout.with_axes(shape_.order), kernel.outputs[0].dtype),
        element_(static_cast<int64_t>(size_of(kernel.outputs[0].dtype))),
        output_operand_(kernel.inputs.size()),
        loops_(reduction_loops(std::get<ir::Reduce>(kernel.op).kind, kernel.outputs[0].dtype)),
        column_blocks_(ceil_div(shape_.inner, kChunk)),
        work_(shape_.outer * column_blocks_, tasks_for(kernel)),
        totals_at_(round_up(evaluator_.scratch_bytes(), os::kCacheLine)) {}

  int64_t tasks() const { return work_.tasks; }
  int64_t scratch_bytes() const { return totals_at_ + (2 * kChunk * element_); }

  void operator()(const Task& task) const {
    evaluator_.start(task);
    const Range own = work_[task.index];
    if (shape_.inner == 1 && evaluator_.needs_no_buffers() &&
        shape_.reduced <= kChunk * kChunk * kChunksInALevel / 16)
      return reduce_rows_in_place(task, own);
    if (shape_.inner == 1 && shape_.reduced <= kChunk) return reduce_short_rows(task, own);
    for (int64_t item = own.begin; item < own.end; ++item) {
      const int64_t first_column = item % column_blocks_ * kChunk;
      reduce_columns(task, item / column_blocks_,
                     {first_column, std::min(first_column + kChunk, shape_.inner)});
    }
  }

 private:
  std::byte* totals(const Task& task) const { return task.scratch + totals_at_; }

  const std::byte* evaluate(const Task& task, int64_t begin, int64_t count) const {
    return evaluator_.run(task, begin, count);
  }

  void write(const Task& task, int64_t begin, int64_t count) const {
    output_.write(task.operands[output_operand_], begin, count, totals(task));
  }

  /// A long row is reduced in pieces, and those in turn.
  void reduce_rows_in_place(const Task& task, Range own) const {
    const int64_t length = shape_.reduced,
                  piece = std::max(4 * kChunk, ceil_div(length, kChunk - 1));
    std::byte* const pieces = totals(task) + (kChunk * element_);
    for (int64_t first = own.begin; first < own.end; first += kChunk) {
      const int64_t rows = std::min(kChunk, own.end - first);
      const std::byte* values = task.operands[0] + (first * length * element_);
      if (length <= piece) loops_.reduce_rows(totals(task), values, rows, length);
      for (int64_t row = 0; length > piece && row < rows; ++row, values += length * element_) {
        const int64_t whole = length / piece;
        loops_.reduce_rows(pieces, values, whole, piece);
        loops_.reduce_rows(pieces + (whole * element_), values + (whole * piece * element_), 1,
                           length % piece);
        loops_.reduce_rows(totals(task) + (row * element_), pieces, 1, whole + 1);
      }
      write(task, first, rows);
    }
  }

  void reduce_short_rows(const Task& task, Range own) const {
    const int64_t rows_in_a_chunk = kChunk / shape_.reduced;
    for (int64_t row = own.begin; row < own.end; row += rows_in_a_chunk) {
      const int64_t rows = std::min(rows_in_a_chunk, own.end - row);
      loops_.reduce_rows(totals(task), evaluate(task, row * shape_.reduced, rows * shape_.reduced),
                         rows, shape_.reduced);
      write(task, row, rows);
    }
  }

  /// Narrow rows are taken many at a time, as one wide row that is folded at the end.
  void reduce_columns(const Task& task, int64_t outer, Range columns) const {
    const int64_t width = columns.size();
    const int64_t rows_in_a_chunk =
        width < shape_.inner ? 1 : std::min(kChunk / width, shape_.reduced);
    std::byte* const total = totals(task);
    std::byte* const level = total + (kChunk * element_);
    const int64_t rows_in_a_level = rows_in_a_chunk * kChunksInALevel;
    for (int64_t first = 0; first < shape_.reduced; first += rows_in_a_level) {
      std::byte* const into = first == 0 ? total : level;
      for (int64_t row = first; row < std::min(first + rows_in_a_level, shape_.reduced);
           row += rows_in_a_chunk) {
        const int64_t count = std::min(rows_in_a_chunk, shape_.reduced - row) * width;
        const std::byte* values = evaluate(
            task, (((outer * shape_.reduced) + row) * shape_.inner) + columns.begin, count);
        if (row == first) {
          std::copy_n(values, count * element_, into);
        } else {
          loops_.accumulate(into, values, count);
        }
      }
      if (first > 0)
        loops_.accumulate(total, level, std::min(rows_in_a_chunk, shape_.reduced - first) * width);
    }
    fold(total, rows_in_a_chunk, width);
    write(task, (outer * shape_.inner) + columns.begin, width);
  }

  void fold(std::byte* values, int64_t rows, int64_t width) const {
    if (width == 1) return loops_.reduce_rows(values, values, 1, rows);
    for (; rows > 1; rows -= rows / 2)
      loops_.accumulate(values, values + ((rows - (rows / 2)) * width * element_),
                        rows / 2 * width);
  }

  Arrangement shape_;
  Evaluator evaluator_;
  Stream output_;
  int64_t element_;
  std::size_t output_operand_;
  ReductionLoops loops_;
  int64_t column_blocks_;
  Split work_;
  int64_t totals_at_;
};

/// Whether the program is just the f32 product of its two inputs, or the square of its one.
bool multiplies_its_inputs(const Kernel& kernel) {
  const std::vector<plan::Instruction>& code = kernel.program.code;
  const plan::Instruction& result = code[kernel.program.results[0]];
  const auto* binary = std::get_if<ir::Binary>(&result.op);
  if (binary == nullptr || binary->kind != ir::Binary::mul || result.dtype != DType::f32)
    return false;
  const std::size_t factors = result.arguments[0] == result.arguments[1] ? 1 : 2;
  return kernel.inputs.size() == factors && code.size() == factors + 1;
}

/// A sum of products along adjacent elements, as in a matrix by a vector, needs no buffer between.
std::optional<Runnable> prepare_dots(const Kernel& kernel) {
  constexpr int64_t kShortest = 64;
  const Arrangement shape(kernel);
  if (!multiplies_its_inputs(kernel) || std::get<ir::Reduce>(kernel.op).kind != ir::Reduce::sum ||
      shape.inner != 1 || shape.reduced < kShortest)
    return std::nullopt;
  const std::array layouts{kernel.inputs.front().layout.with_axes(shape.order),
                           kernel.inputs.back().layout.with_axes(shape.order)};
  for (const Layout& layout : layouts) {
    const Layout runs = layout.collapsed();
    if (runs.strides.back() != 1 || runs.shape.back() % shape.reduced != 0) return std::nullopt;
  }
  const Split rows(shape.outer, tasks_for(kernel));
  const auto run =
      [=, dot = dot_loop(), inputs = kernel.inputs.size(), length = shape.reduced,
       output = kernel.outputs[0].layout.with_axes(shape.order).collapsed()](const Task& task) {
        for (auto [row, end] = rows[task.index]; row < end; ++row) {
          task.operand<float>(inputs)[output.distance_to(row)] =
              dot(task.operand<float>(0) + layouts[0].distance_to(row * length),
                  task.operand<float>(inputs - 1) + layouts[1].distance_to(row * length), length);
        }
      };
  return Runnable{run, rows.tasks};
}

}  // namespace

Runnable prepare_reduce(const Kernel& kernel) {
  if (std::optional<Runnable> dots = prepare_dots(kernel)) return *std::move(dots);
  return runnable_of(Reduction(kernel));
}

}  // namespace weft::cpu
