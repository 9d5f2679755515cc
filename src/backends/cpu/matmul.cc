#include "backends/cpu/gemm.h"

namespace weft::cpu {

Runnable prepare_matmul(const Kernel& kernel) {
  const Layout &a = kernel.inputs[0].layout, &b = kernel.inputs[1].layout,
               &c = kernel.outputs[0].layout;
  const int row = c.rank() - 2, column = row + 1;
  const Layout a_batch = a.axes(0, row), b_batch = b.axes(0, row), c_batch = c.axes(0, row);
  const Split matrices(c_batch.numel(), tasks_for(kernel));
  const Gemm gemm({.dtype = kernel.outputs[0].dtype,
                   .a_rows = a.with_axes({row}),
                   .a_depth = a.with_axes({column}),
                   .c_rows = c.with_axes({row}),
                   .columns = c.shape[column],
                   .b_depth_stride = b.strides[row],
                   .b_column_stride = b.strides[column],
                   .panel = kernel.packing.panel,
                   .narrowing = kernel.narrowing()},
                  tasks_for(kernel) / matrices.tasks);

  const auto run = [=, finisher = Finisher(kernel),
                    output = kernel.inputs.size()](const Task& task) {
    const Range own = matrices[task.index / gemm.tasks()];
    IntegerFinish room;
    const Gemm::Operands first = Gemm::operands_of(task, output, finisher, room);
    for (int64_t matrix = own.begin; matrix < own.end; ++matrix) {
      const Gemm::Operands operands =
          gemm.moved(first, a_batch.distance_to(matrix), b_batch.distance_to(matrix),
                     c_batch.distance_to(matrix));
      gemm.run_task(task.index % gemm.tasks(), operands, task.scratch);
    }
  };
  return {run, matrices.tasks * gemm.tasks(), gemm.scratch_bytes()};
}

}  // namespace weft::cpu
