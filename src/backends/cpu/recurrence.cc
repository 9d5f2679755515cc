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
  float *output, *memory;
  int64_t units;
};

HWY_FLATTEN void lstm_cell(const Cell& cell) {
  for_each_vector(cell.units, [&](int64_t i, auto lanes) HWY_ATTR {
    const auto gate = [&](int number) HWY_ATTR {
      return lanes.load(cell.given + (number * cell.units) + i) +
             lanes.load(cell.carried + (number * cell.units) + i);
    };
    lanes.store(hn::MulAdd(quick_sigmoid(gate(1)), lanes.load(cell.last + i),
                           quick_sigmoid(gate(0)) * quick_tanh(gate(2))),
                cell.memory + i);
  });
  // A loop of its own, so that no vector's chain of steps is too long to overlap with the next's.
  for_each_vector(cell.units, [&](int64_t i, auto lanes) HWY_ATTR {
    const int64_t at = (3 * cell.units) + i;
    const Vec gate = lanes.load(cell.given + at) + lanes.load(cell.carried + at);
    lanes.store(quick_sigmoid(gate) * quick_tanh(lanes.load(cell.memory + i)), cell.output + i);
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
  const float *gates, *last_memory;
  /// The gradients that the step's output and memory get from outside the layer.
  const float *of_output, *of_memory;
  /// Those that they get from later steps, one after the other. The second is replaced.
  float* later;
  float* of_gates;
  int64_t units;
};

HWY_FLATTEN void lstm_cell_gradient(const CellGradient& cell) {
  const Vec one = splat(1);
  for_each_vector(cell.units, [&](int64_t i, auto lanes) HWY_ATTR {
    const auto at = [&](const float* row, int number = 0)
                        HWY_ATTR { return lanes.load(row + (number * cell.units) + i); };
    const auto put = [&](Vec x, float* row, int number)
                         HWY_ATTR { lanes.store(x, row + (number * cell.units) + i); };
    const Vec input = quick_sigmoid(at(cell.gates, 0)), forget = quick_sigmoid(at(cell.gates, 1)),
              fresh = quick_tanh(at(cell.gates, 2)), output = quick_sigmoid(at(cell.gates, 3));
    const Vec shown = quick_tanh(hn::MulAdd(forget, at(cell.last_memory), input * fresh));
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

/// With more sequences at once, the product would pack the weights again at each step.
Split share_out_sequences(const Kernel& kernel) {
  constexpr int64_t kMostAtOnce = 8;
  const int64_t batch = kernel.inputs[0].shape()[1];
  return {batch, std::max(ceil_div(batch, kMostAtOnce), std::min<int64_t>(tasks_for(kernel), 2))};
}

Runnable prepare_gradient(const Kernel& kernel) {
  const Extents& shape = kernel.inputs[0].shape();
  const int64_t steps = shape[0], batch = shape[1], gates = shape[2], units = gates / 4;
  const Split sequences = share_out_sequences(kernel);
  const Layout rows{{ceil_div(batch, sequences.tasks)}, {gates}};
  const Gemm product({DType::f32, rows, {{gates}, {1}}, rows, units, units, 1}, 1);
  const auto run = [=](const Task& task) {
    const Range own = sequences[task.index];
    const float* const arriving = task.operand<float>(3);
    const auto result_at = [&](int64_t row) { return task.operand<float>(4) + (row * gates); };
    float* const later = result_at((steps * batch) + own.begin);
    std::fill_n(later, own.size() * gates, 0.0F);
    for (int64_t first = ((steps - 1) * batch) + own.begin; first >= 0; first -= batch) {
      for (int64_t row = first; row < first + own.size(); ++row) {
        lstm_cell_gradient({task.operand<float>(0) + (row * gates),
                            task.operand<float>(2) + (row * units), arriving + (row * units),
                            arriving + (((steps * batch) + row) * units),
                            later + ((row - first) * gates), result_at(row), units});
      }
      product.run({0, own.size()}, {0, units},
                  {reinterpret_cast<const std::byte*>(result_at(first)), task.operands[1],
                   reinterpret_cast<std::byte*>(later)},
                  task.scratch);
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
        sequences_(share_out_sequences(kernel)),
        product_({DType::f32,
                  {{at_once()}, {units_}},
                  {{units_}, {1}},
                  {{at_once()}, {gates_}},
                  gates_,
                  gates_,
                  1},
                 1) {}

  int64_t tasks() const { return sequences_.tasks; }
  int64_t scratch_bytes() const { return carried_bytes() + product_.scratch_bytes(); }

  void operator()(const Task& task) const {
    const Range own = sequences_[task.index];
    const float* output = task.operand<float>(2) + (own.begin * units_);
    const float* last = is_lstm_ ? task.operand<float>(3) + (own.begin * units_) : output;
    const Finish finish{.bias = is_lstm_ ? nullptr : task.operand<float>(3)};
    for (int64_t step = 0; step < steps_; ++step) {
      product_.run(
          {0, own.size()}, {0, gates_},
          {reinterpret_cast<const std::byte*>(output), task.operands[1], task.scratch, finish},
          task.scratch + carried_bytes());
      const int64_t row = (step * batch_) + own.begin;
      float* const next = task.operand<float>(4) + (row * units_);
      float* const memory = is_lstm_ ? next + (steps_ * batch_ * units_) : next;
      for (int64_t i = 0; i < own.size(); ++i) {
        (is_lstm_ ? lstm_cell : gru_cell)({task.operand<float>(0) + ((row + i) * gates_),
                                           reinterpret_cast<float*>(task.scratch) + (i * gates_),
                                           last + (i * units_), next + (i * units_),
                                           memory + (i * units_), units_});
      }
      output = next;
      last = memory;
    }
  }

 private:
  int64_t at_once() const { return ceil_div(batch_, sequences_.tasks); }
  int64_t carried_bytes() const { return odd_lines(at_once() * gates_) * int64_t{sizeof(float)}; }

  bool is_lstm_;
  int64_t steps_, batch_, units_, gates_;
  Split sequences_;
  Gemm product_;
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
