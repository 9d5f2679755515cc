#include "backends/cpu/evaluator.h"
#include "backends/cpu/kernels.h"

namespace weft::cpu {
namespace {

/// A copy into adjacent elements needs no buffers, and so can transpose whole tiles.
std::optional<Runnable> prepare_copy(const Kernel& kernel, const AxisOrder& order) {
  constexpr int64_t kRowsInATile = 16;
  const plan::View& input = kernel.inputs[0];
  if (!kernel.outputs[0].layout.is_dense_in(order)) return std::nullopt;
  const bool may_be_in_place = input.layout.same_walk(kernel.outputs[0].layout);
  const Layout layout = input.layout.with_axes(order).collapsed();
  const Stream stream(layout, input.dtype);
  const Split elements(layout.numel(), tasks_for(kernel),
                       std::max(kRowsInATile * stream.turned_width(), Evaluator::kChunk));
  const auto element_bytes = static_cast<int64_t>(size_of(input.dtype));
  const auto run = [=](const Task& task) {
    if (may_be_in_place && task.operands[0] == task.operands[1]) return;
    const Range own = elements[task.index];
    stream.read(task.operands[0], own.begin, own.size(),
                task.operands[1] + (own.begin * element_bytes));
  };
  return Runnable{run, elements.tasks};
}

}  // namespace

Runnable prepare_map(const Kernel& kernel) {
  const AxisOrder order = kernel.outputs[0].layout.memory_order();
  if (kernel.is_copy() && kernel.outputs.size() == 1) {
    if (std::optional<Runnable> copy = prepare_copy(kernel, order)) return *std::move(copy);
  }
  Evaluator evaluator(kernel, kernel.outputs, order);
  const int64_t scratch_bytes = evaluator.scratch_bytes();
  const Split elements(kernel.outputs[0].layout.numel(), tasks_for(kernel), evaluator.chunk());
  auto run = [elements, evaluator = std::move(evaluator)](const Task& task) {
    evaluator.start(task);
    for (auto [begin, end] = elements[task.index]; begin < end;) {
      const int64_t count = evaluator.chunk_at(begin, end);
      evaluator.run(task, begin, count);
      begin += count;
    }
  };
  return {std::move(run), elements.tasks, scratch_bytes};
}

}  // namespace weft::cpu
