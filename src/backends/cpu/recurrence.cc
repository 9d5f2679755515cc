// All the steps of an LSTM or GRU, or of an LSTM's gradient. A thread takes some sequences through
// them, with the weights in its cache.

#include "backends/cpu/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/recurrence.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/curves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

/// One step of one sequence. Each gate has `units` elements.
struct Cell {
  /// From the step's input, and from the last output.
  const float *given, *carried;
  /// An LSTM's memory, or a GRU's output.
  const float* last;
  /// The result's planes: the output, an LSTM's memory, and perhaps its gates.
  float* output;
  int64_t plane, units;
};

template <bool kKeepsGates>
HWY_FLATTEN void lstm_cell(const Cell& cell) {
  float* const memory = cell.output + cell.plane;
  const auto gate = [&](int number, int64_t i, auto lanes) HWY_ATTR {
    const int64_t at = (number * cell.units) + i;
    const Vec sum = lanes.load(cell.given + at) + lanes.load(cell.carried + at);
    const Vec opened = number == 2 ? quick_tanh(sum) : quick_sigmoid(sum);
    if (kKeepsGates) lanes.store(opened, memory + ((1 + number) * cell.plane) + i);
    return opened;
  };
  for_each_vector(cell.units, [&](int64_t i, auto lanes) HWY_ATTR {
    lanes.store(hn::MulAdd(gate(1, i, lanes), lanes.load(cell.last + i),
                           gate(0, i, lanes) * gate(2, i, lanes)),
                memory + i);
  });
  // A loop of its own, so that no vector's chain of steps is too long to overlap with the next's.
  for_each_vector(cell.units, [&](int64_t i, auto lanes) HWY_ATTR {
    lanes.store(gate(3, i, lanes) * quick_tanh(lanes.load(memory + i)), cell.output + i);
  });
}

HWY_FLATTEN void gru_cell(const Cell& cell) {
  const auto for_each_unit = [&](const auto& compute) HWY_ATTR {
    for_each_vector(cell.units, [&](int64_t i, auto lanes) HWY_ATTR {
      const auto at = [&](const float* gates, int number)
                          HWY_ATTR { return lanes.load(gates + (number * cell.units) + i); };
      lanes.store(compute(at), cell.output + i);
    });
  };
  for_each_unit([&](const auto& at) HWY_ATTR {
    return hn::MulAdd(quick_sigmoid(at(cell.given, 0) + at(cell.carried, 0)), at(cell.carried, 2),
                      at(cell.given, 2));
  });
  for_each_unit([&](const auto& at) HWY_ATTR {
    const Vec update = quick_sigmoid(at(cell.given, 1) + at(cell.carried, 1));
    return hn::MulAdd(update, at(cell.last, 0),
                      (splat(1) - update) * quick_tanh(at(cell.output, 0)));
  });
}

/// One step of one sequence, backwards.
struct CellGradient {
  /// The first of the layer's planes.
  const float *kept, *last_memory;
  /// The gradients that the step's output and memory get from outside the layer.
  const float *of_output, *of_memory;
  /// Those that they get from later steps, one after the other. The second is replaced.
  float* later;
  float* of_gates;
  int64_t plane, units;
};

HWY_FLATTEN void lstm_cell_gradient(const CellGradient& cell) {
  const Vec one = splat(1);
  for_each_vector(cell.units, [&](int64_t i, auto lanes) HWY_ATTR {
    const auto at = [&](const float* row, int number = 0)
                        HWY_ATTR { return lanes.load(row + (number * cell.units) + i); };
    const auto put = [&](Vec x, float* row, int number)
                         HWY_ATTR { lanes.store(x, row + (number * cell.units) + i); };
    const auto kept = [&](int number) HWY_ATTR { return at(cell.kept + (number * cell.plane)); };
    const Vec shown = quick_tanh(kept(1)), input = kept(2), forget = kept(3), fresh = kept(4),
              output = kept(5);
    const Vec of_shown = (at(cell.later, 0) + at(cell.of_output)) * output;
    const Vec of_memory =
        hn::MulAdd(of_shown, one - (shown * shown), at(cell.later, 1) + at(cell.of_memory));
    put(of_memory * input * fresh * (one - input), cell.of_gates, 0);
    put(of_memory * forget * at(cell.last_memory) * (one - forget), cell.of_gates, 1);
    put(of_memory * input * (one - (fresh * fresh)), cell.of_gates, 2);
    put(of_shown * shown * (one - output), cell.of_gates, 3);
    put(of_memory * forget, cell.later, 1);
  });
}

Split share_out_sequences(const Kernel& kernel, int64_t batch) {
  constexpr int64_t kMostAtOnce = 8;
  return {batch, std::max(ceil_div(batch, kMostAtOnce), std::min<int64_t>(tasks_for(kernel), 2))};
}

/// The product that each step takes with the weights, which are the second input. If they are used
/// often enough, a task first packs them into its scratch memory.
class StepProduct {
 public:
  StepProduct(const Kernel& kernel, int64_t steps, const Split& sequences, int64_t result_pitch)
      : rows_(ceil_div(sequences.count, sequences.tasks)),
        depth_(kernel.inputs[1].shape()[0]),
        columns_(kernel.inputs[1].shape()[1]),
        panel_(rows_ > 1 && rows_ * steps >= kUsesToPack
                   ? gemm_tiles(DType::f32, false).panel_width_for(columns_, rows_)
                   : 0),
        gemm_({.dtype = DType::f32,
               .a_rows = {{rows_}, {depth_}},
               .a_depth = {{depth_}, {1}},
               .c_rows = {{rows_}, {result_pitch}},
               .columns = columns_,
               .b_depth_stride = columns_,
               .b_column_stride = 1,
               .panel = panel_},
              1) {}

  int64_t most_rows() const { return rows_; }
  int64_t scratch_bytes() const { return packed_bytes() + gemm_.scratch_bytes(); }

  void start(const Task& task, std::byte* scratch) const {
    if (panel_ == 0 || task.follows) return;
    loops_->pack_panels(task.operand<float>(1), columns_, reinterpret_cast<float*>(scratch), panel_,
                        depth_, columns_);
  }

  void run(const Task& task, std::byte* scratch, int64_t rows, const float* from, float* to,
           const float* bias = nullptr) const {
    gemm_.run({0, rows}, {0, columns_},
              {reinterpret_cast<const std::byte*>(from),
               panel_ > 0 ? scratch : task.operands[1],
               reinterpret_cast<std::byte*>(to),
               {.bias = bias}},
              scratch + packed_bytes());
  }

 private:
  static constexpr int64_t kUsesToPack = 64;

  int64_t packed_bytes() const {
    return panel_ > 0 ? odd_lines(depth_ * round_up(columns_, panel_)) * int64_t{sizeof(float)} : 0;
  }

  int64_t rows_, depth_, columns_, panel_;
  Gemm gemm_;
  const VectorLoops* loops_ = &vector_loops();
};

Runnable prepare_gradient(const Kernel& kernel) {
  const Extents& shape = kernel.inputs[0].shape();
  const int64_t steps = shape[1], batch = shape[2], units = shape[3], gates = 4 * units,
                plane = steps * batch * units;
  const Split sequences = share_out_sequences(kernel, batch);
  const StepProduct product(kernel, steps, sequences, gates);
  const auto run = [=](const Task& task) {
    const Range own = sequences[task.index];
    const auto result_at = [&](int64_t row) { return task.operand<float>(4) + (row * gates); };
    float* const later = result_at((steps * batch) + own.begin);
    std::fill_n(later, own.size() * gates, 0.0F);
    product.start(task, task.scratch);
    for (int64_t first = ((steps - 1) * batch) + own.begin; first >= 0; first -= batch) {
      for (int64_t row = first; row < first + own.size(); ++row) {
        const auto row_of = [&](int operand) {
          return task.operand<float>(operand) + (row * units);
        };
        const float* last_memory = row < batch ? row_of(2) : row_of(0) + plane - (batch * units);
        lstm_cell_gradient({row_of(0), last_memory, row_of(3), row_of(3) + plane,
                            later + ((row - first) * gates), result_at(row), plane, units});
      }
      product.run(task, task.scratch, own.size(), result_at(first), later);
    }
  };
  return {run, sequences.tasks, product.scratch_bytes()};
}

class Recurrence {
 public:
  Recurrence(const Kernel& kernel, const Extents& given)
      : is_lstm_(std::get<ir::Fused>(kernel.op).kind == ir::Fused::lstm),
        steps_(given[0]),
        batch_(given[1]),
        units_(kernel.inputs[1].shape()[0]),
        gates_(given[2]),
        cell_(!is_lstm_                          ? gru_cell
              : kernel.outputs[0].shape()[0] > 2 ? lstm_cell<true>
                                                 : lstm_cell<false>),
        sequences_(share_out_sequences(kernel, batch_)),
        product_(kernel, steps_, sequences_, gates_) {}

  int64_t tasks() const { return sequences_.tasks; }
  int64_t scratch_bytes() const { return carried_bytes() + product_.scratch_bytes(); }

  void operator()(const Task& task) const {
    const Range own = sequences_[task.index];
    const float* output = task.operand<float>(2) + (own.begin * units_);
    const float* last = is_lstm_ ? task.operand<float>(3) + (own.begin * units_) : output;
    const int64_t plane = steps_ * batch_ * units_;
    auto* const carried = reinterpret_cast<float*>(task.scratch);
    std::byte* const spare = task.scratch + carried_bytes();
    product_.start(task, spare);
    for (int64_t step = 0; step < steps_; ++step) {
      product_.run(task, spare, own.size(), output, carried,
                   is_lstm_ ? nullptr : task.operand<float>(3));
      const int64_t row = (step * batch_) + own.begin;
      float* const next = task.operand<float>(4) + (row * units_);
      for (int64_t i = 0; i < own.size(); ++i) {
        cell_({task.operand<float>(0) + ((row + i) * gates_), carried + (i * gates_),
               last + (i * units_), next + (i * units_), plane, units_});
      }
      output = next;
      last = is_lstm_ ? next + plane : next;
    }
  }

 private:
  int64_t carried_bytes() const {
    return odd_lines(product_.most_rows() * gates_) * int64_t{sizeof(float)};
  }

  bool is_lstm_;
  int64_t steps_, batch_, units_, gates_;
  void (*cell_)(const Cell&);
  Split sequences_;
  StepProduct product_;
};

Runnable prepare(const Kernel& kernel) {
  if (std::get<ir::Fused>(kernel.op).kind == ir::Fused::lstm_grad) return prepare_gradient(kernel);
  return runnable_of(Recurrence(kernel, kernel.inputs[0].shape()));
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(prepare);
Runnable prepare_recurrence(const Kernel& kernel) { return HWY_DYNAMIC_DISPATCH(prepare)(kernel); }

}  // namespace weft::cpu
#endif
