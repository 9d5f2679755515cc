#include <weft/ops/elementwise.h>
#include <weft/runner.h>

#include <algorithm>
#include <bit>
#include <mutex>

#include "core/borrowed.h"
#include "core/error.h"
#include "core/util.h"
#include "runtime/handover.h"
#include "runtime/runner_plan.h"

namespace weft {
namespace {

using runtime::RunnerPlan;

RunnerPlan::Values values_at_one_instant(const std::vector<ir::CellPtr>& cells) {
  const std::vector<Tensor> values = ir::snapshot(cells);
  RunnerPlan::Values by_cell;
  for (std::size_t i = 0; i < cells.size(); ++i) by_cell.emplace(cells[i], values[i]);
  return by_cell;
}

/// Returns a generator's state, and moves that on by 2^40 draws or more, so that no later runner or
/// draw repeats the numbers that follow from it.
Tensor split_off_stream(const ir::CellPtr& generator) {
  return transaction([&] {
    const Tensor state = ir::Scope::read(generator);
    ir::Scope::write(generator, state + (std::uint64_t{1} << 40));
    return std::vector{state};
  })[0];
}

/// A runner's own values for the variables of all its graphs.
struct Variables {
  void add_those_of(const ir::Trace& trace) {
    const RunnerPlan::Values values = values_at_one_instant(
        map_each(trace.variables, [](const auto& used) { return used.cell; }));
    for (const auto& [cell, written, generation] : trace.variables) {
      if (written ? weights.contains(cell) : state.contains(cell))
        fail("Runner", "one graph writes a {} variable that another only reads",
             values.at(cell).type());
      if (weights.contains(cell) || state.contains(cell)) continue;
      if (!cell->is_dropped) owned_by_program.push_back(cell);
      if (written) {
        add_state(cell, cell->is_generator ? split_off_stream(cell) : values.at(cell));
      } else {
        weights[cell] = values.at(cell);
      }
    }
  }

  void add_state(const ir::CellPtr& cell, const Tensor& initial) {
    initial_state[cell] = initial;
    state[cell] = buffer_with(initial.bytes());
  }

  /// Refuses to go on with any of these that the program no longer has.
  void require_alive(const char* op, const RunnerPlan::Values& these) const {
    for (const ir::CellPtr& cell : owned_by_program) {
      if (cell->is_dropped && these.contains(cell))
        fail(op,
             "a variable has been destroyed or replaced since the runner was made. Give the old "
             "ones new values, with load or copy_weights, or make a new runner");
    }
  }

  RunnerPlan::Values weights, initial_state;
  std::map<ir::CellPtr, Buffer> state;
  /// Those whose Variables still lived when the runner took them.
  std::vector<ir::CellPtr> owned_by_program;
};

}  // namespace

class Runner::Prepared {
 public:
  Prepared(Tracer tracer, int threads) : tracer_(std::move(tracer)), threads_(threads) {
    if (threads < 1 || threads > 1024)
      fail("Runner", "threads must be from 1 to 1024, but is {}", threads);
  }

  /// Changes nothing but the room in memory until the new plan is whole.
  void prepare(RunnerPlan::Views inputs, RunnerPlan::Views outputs) {
    if (find_plan(inputs, outputs) < plans_.size()) return;
    const Graph graph = tracer_(types_of(inputs));
    const Blame op("Runner");
    auto plan = std::make_unique<RunnerPlan>(graph.trace_, inputs, outputs);
    const std::scoped_lock lock(mutex_);
    Variables variables = variables_;
    variables.add_those_of(plan->trace());
    if (variables.owned_by_program.size() > variables_.owned_by_program.size()) {
      // The new ones may have taken the place of old ones, which the other plans still use.
      variables_.require_alive("prepare", variables_.weights);
      variables_.require_alive("prepare", variables_.initial_state);
    }
    plan->check_types(variables.initial_state);
    plan->check_types(variables.weights);
    plan->use_state(variables.state);
    WeightsOfPlans weights = plans_.empty() ? WeightsOfPlans() : weights_.latest();
    weights.push_back(weights_for(*plan, variables.weights));
    plan->make_room_for(*weights.back());
    make_room(plan->memory_bytes(threads_));
    plans_.reserve(std::bit_ceil(plans_.size() + 1));
    weights_.publish(std::move(weights));
    plans_.push_back(std::move(plan));
    variables_ = std::move(variables);
  }

  void run(RunnerPlan::Views inputs, RunnerPlan::Views outputs) {
    if (!plans_[latest_]->suits(inputs, outputs)) {
      const std::size_t found = find_plan(inputs, outputs);
      if (found == plans_.size()) nearest_plan(inputs, outputs).refuse(inputs, outputs);
      latest_ = found;
    }
    plans_[latest_]->run(inputs, outputs, *weights_.acquire()[latest_], memory_.get(), threads_);
  }

  void reset() {
    for (const auto& [cell, state] : variables_.state)
      overwrite(state, variables_.initial_state.at(cell).bytes());
  }

  void refresh_weights() {
    const std::scoped_lock lock(mutex_);
    variables_.require_alive("refresh_weights", variables_.weights);
    RunnerPlan::Values fresh = values_at_one_instant(
        map_each(variables_.weights, [](const auto& weight) { return weight.first; }));
    for (const auto& plan : plans_) plan->check_types(fresh);
    weights_.publish(map_each(plans_, [&](const auto& plan) { return weights_for(*plan, fresh); }));
    variables_.weights = std::move(fresh);
  }

 private:
  using Weights = std::shared_ptr<const RunnerPlan::Weights>;
  /// All plans change their weights together.
  using WeightsOfPlans = std::vector<Weights>;

  static Weights weights_for(const RunnerPlan& plan, const RunnerPlan::Values& values) {
    return std::make_shared<const RunnerPlan::Weights>(plan.weights_from(values));
  }

  /// The number of plans if none suits.
  std::size_t find_plan(RunnerPlan::Views inputs, RunnerPlan::Views outputs) const {
    const auto suits = [&](const auto& plan) { return plan->suits(inputs, outputs); };
    return std::ranges::find_if(plans_, suits) - plans_.begin();
  }

  const RunnerPlan& nearest_plan(RunnerPlan::Views inputs, RunnerPlan::Views outputs) const {
    const auto distance = [&](const auto& plan) { return plan->mismatches(inputs, outputs); };
    return **std::ranges::min_element(plans_, {}, distance);
  }

  void make_room(std::int64_t bytes) {
    if (memory_ && bytes <= memory_bytes_) return;
    memory_ = allocate_block(bytes);
    memory_bytes_ = bytes;
    // A first touch of a page would be a trip to the system.
    std::fill_n(memory_.get(), bytes, std::byte{0});
  }

  Tracer tracer_;
  int threads_;
  /// Lets one thread at a time add a plan or publish weights. A run does not take it.
  std::mutex mutex_;
  std::vector<std::unique_ptr<RunnerPlan>> plans_;
  std::size_t latest_ = 0;
  Variables variables_;
  runtime::Handover<WeightsOfPlans> weights_;
  Block memory_;
  std::int64_t memory_bytes_ = 0;
};

Runner::Runner(const Graph& graph, const std::vector<MemoryView>& inputs,
               const std::vector<MemoryView>& outputs, const RunnerOptions& options)
    : Runner([graph](const std::vector<TensorType>&) { return graph; }, inputs, outputs, options) {}

Runner::Runner(Tracer tracer, const std::vector<MemoryView>& inputs,
               const std::vector<MemoryView>& outputs, const RunnerOptions& options)
    : prepared_(std::make_unique<Prepared>(std::move(tracer), options.threads)) {
  prepare(inputs, outputs);
}

Runner::Runner(Runner&&) noexcept = default;
Runner& Runner::operator=(Runner&&) noexcept = default;
Runner::~Runner() = default;

void Runner::prepare(const std::vector<MemoryView>& inputs,
                     const std::vector<MemoryView>& outputs) {
  prepared_->prepare(inputs, outputs);
}
void Runner::run(std::span<const MemoryView> inputs, std::span<const MemoryView> outputs) {
  prepared_->run(inputs, outputs);
}
void Runner::reset() { prepared_->reset(); }
void Runner::refresh_weights() { prepared_->refresh_weights(); }

}  // namespace weft
