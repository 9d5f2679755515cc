// All the steps of a narrow LSTM or GRU. A group takes one sequence through them. Each thread keeps
// the weights of a gate or two in its registers, so a step waits for no memory but the shared.

#include <algorithm>

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {
namespace {

/// More would not fit in a thread's registers.
constexpr int64_t kMostUnits = 96;

constexpr std::string_view kSteps = R"(
#define QUADS ((UNITS + 3) / 4)
#define OWN_GATES ((GATES + THREADS - 1) / THREADS)
#define FOR_OWN_GATES UNROLL for (i32 n = 0; n < OWN_GATES; ++n)
#define OWN_GATE min(n * THREADS + THREAD, GATES - 1)
f32 weights[OWN_GATES][QUADS * 4], biases[OWN_GATES], upcoming[OWN_GATES];

FN f32 carried_to(i32 n) {
  f32 sums[4];
  UNROLL for (i32 i = 0; i < 4; ++i) sums[i] = 0.0f;
  UNROLL for (i32 i = 0; i < QUADS * 4; ++i)
    sums[i % 4] = fma_f32(last_output[i], weights[n][i], sums[i % 4]);
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + biases[n];
}

FN void run() {
  i32 unit = min(THREAD, UNITS - 1);
  FOR_OWN_GATES {
    UNROLL for (i32 i = 0; i < QUADS * 4; ++i) weights[n][i] = i < UNITS ? weight_at(i, OWN_GATE) : 0.0f;
    biases[n] = bias_at(OWN_GATE);
    upcoming[n] = given_at(0, OWN_GATE);
  }
  f32 hidden = first_hidden(unit), cell = first_cell(unit);
  if (THREAD < QUADS * 4) last_output[THREAD] = THREAD < UNITS ? hidden : 0.0f;
  for (I step = 0; step < STEPS; ++step) {
    BARRIER();
    FOR_OWN_GATES {
      f32 given = upcoming[n];
      upcoming[n] = given_at(min(step + 1, STEPS - 1), OWN_GATE);
      if (n * THREADS + THREAD < GATES) open_gate(OWN_GATE, given, carried_to(n));
    }
    BARRIER();
    if (THREAD < UNITS) {
      NEXT_STATE
      last_output[unit] = hidden;
      store_state(step, unit, hidden, cell);
    }
  }
})";

struct Cell {
  /// The body of `open_gate`, which leaves in `gates` what the next state needs.
  std::string_view open_gate, next_state;
};

constexpr Cell kLstm{
    "gates[gate] = gate / UNITS == 2 ? tanh_of(given + carried) : sigmoid_of(given + carried);",
    "cell = gates[UNITS + unit] * cell + gates[unit] * gates[2 * UNITS + unit];"
    "hidden = gates[3 * UNITS + unit] * tanh_of(cell);"};

// The two parts of the last gate stay apart until the reset is known.
constexpr Cell kGru{
    "gates[gate] = gate < 2 * UNITS ? sigmoid_of(given + carried) : given;"
    "if (gate >= 2 * UNITS) gates[gate + UNITS] = carried;",
    "f32 update = gates[UNITS + unit];"
    "f32 fresh = tanh_of(gates[2 * UNITS + unit] + gates[unit] * gates[3 * UNITS + unit]);"
    "hidden = (1.0f - update) * fresh + update * hidden;"};

void add_accessors(Writer& w, const Kernel& kernel, bool is_lstm) {
  const auto add = [&](const char* signature, int input, const Coordinates& at, bool exists) {
    w.line("FN f32 {} {{", signature);
    w.line("return {};\n}}", exists ? w.load(kernel.inputs[input], Place{at})[0] : "0.0f");
  };
  add("given_at(I step, I gate)", 0, {"step", "GROUP", "gate"}, true);
  add("weight_at(I unit, I gate)", 1, {"unit", "gate"}, true);
  add("first_hidden(I unit)", 2, {"GROUP", "unit"}, true);
  add("first_cell(I unit)", 3, {"GROUP", "unit"}, is_lstm);
  add("bias_at(I gate)", 3, {"gate"}, !is_lstm);
  w.text("FN void store_state(I step, I unit, f32 hidden, f32 cell) {");
  w.store(kernel.outputs[0], Place{{"0", "step", "GROUP", "unit"}}, {"hidden"});
  if (is_lstm) w.store(kernel.outputs[0], Place{{"1", "step", "GROUP", "unit"}}, {"cell"});
  for (int64_t plane = 2; plane < kernel.outputs[0].shape()[0]; ++plane) {
    w.store(kernel.outputs[0], Place{{number(plane), "step", "GROUP", "unit"}},
            {fmt::format("gates[{} * UNITS + unit]", plane - 2)});
  }
  w.text("}");
}

}  // namespace

bool suits_recurrence_kernel(std::span<const Tensor> inputs) {
  return inputs[1].size(0) <= kMostUnits;
}

void generate_recurrence(Routine& routine, const Kernel& kernel) {
  const bool is_lstm = std::get<ir::Fused>(kernel.op).kind == ir::Fused::lstm;
  const Extents& given = kernel.inputs[0].shape();
  const int64_t units = kernel.inputs[1].shape()[0];
  const Cell& cell = is_lstm ? kLstm : kGru;
  Writer w(routine,
           static_cast<int>(std::min<int64_t>(round_up(given[2], 64), Writer::kUsualThreads)));
  w.define("UNITS", units);
  w.define("GATES", given[2]);
  w.define("STEPS", number(given[0]));
  w.define("NEXT_STATE", cell.next_state);
  w.share("f32", "last_output", round_up(units, 4));
  w.share("f32", "gates", 4 * units);
  add_accessors(w, kernel, is_lstm);
  w.line("FN f32 sigmoid_of(f32 x) {{ return {}; }}", apply(ir::Unary::sigmoid, DType::f32, "x"));
  w.line("FN f32 tanh_of(f32 x) {{ return {}; }}", apply(ir::Unary::tanh, DType::f32, "x"));
  w.line("FN void open_gate(i32 gate, f32 given, f32 carried) {{ {} }}", cell.open_gate);
  w.text(kSteps);
  w.finish(given[1]);
}

}  // namespace weft::gpu
