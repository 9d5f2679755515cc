#include <weft/runner.h>

#include <atomic>
#include <list>
#include <mutex>

#include "core/borrowed.h"
#include "core/error.h"
#include "core/util.h"
#include "runtime/devices.h"
#include "runtime/record.h"

namespace weft {
namespace {

/// Hands sets of weights to one reader, which never waits and never frees one.
class Handover {
 public:
  struct Weights {
    std::vector<Tensor> values;
    std::vector<Buffer> prepared = {};
  };

  void publish(detail::FunctionRef<Weights()> take) {
    const std::scoped_lock lock(mutex_);
    latest_ = &sets_.emplace_back(take());
    const Weights* in_use = in_use_;
    sets_.remove_if([&](const Weights& set) { return &set != latest_ && &set != in_use; });
  }

  /// Valid until the next call.
  const Weights& acquire() {
    // A set is safe once it is announced while still the latest.
    for (const Weights* latest = latest_; in_use_ != latest; latest = latest_) in_use_ = latest;
    return *in_use_;
  }

 private:
  std::mutex mutex_;
  std::list<Weights> sets_;
  std::atomic<const Weights*> latest_ = nullptr, in_use_ = nullptr;
};

void check_layouts(const char* noun, std::span<const MemoryView> given,
                   std::span<const MemoryView> planned) {
  if (given.size() != planned.size())
    fail("Runner", "takes {} {}s, but got {}", planned.size(), noun, given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (same_layout(given[i], planned[i])) continue;
    fail("Runner", "{} {} is {} with strides [{}], but the plan is for {} with strides [{}]", noun,
         i, type_of(given[i]), fmt::join(given[i].strides(), ", "), type_of(planned[i]),
         fmt::join(planned[i].strides(), ", "));
  }
}

}  // namespace

class Runner::Prepared {
 public:
  Prepared(std::shared_ptr<const ir::Trace> trace, const std::vector<MemoryView>& inputs,
           const std::vector<MemoryView>& outputs, int threads)
      : trace_(std::move(trace)), inputs_(inputs), outputs_(outputs), threads_(threads) {
    const Blame op("Runner");
    if (threads < 1 || threads > 1024)
      op.fail("threads must be from 1 to 1024, but is {}", threads);
    prepare_plan();
    for (const MemoryView& input : inputs) staging_.push_back(touched(extent_of(input).size()));
    bring_within_reach(trace_->captured);
    take_state();
    refresh_weights();
    externals_.resize(trace_->function.inputs.size() + weights_.acquire().prepared.size() +
                      trace_->function.outputs.size());
  }

  void run(std::span<const MemoryView> inputs, std::span<const MemoryView> outputs) {
    check_layouts("input", inputs, inputs_);
    check_layouts("output", outputs, outputs_);
    check_writable("Runner", outputs);
    auto next = externals_.begin();
    for (std::size_t i = 0; i < inputs.size(); ++i)
      *next++ =
          overlaps(inputs[i], outputs) ? stage(inputs[i], staging_[i].get()) : inputs[i].data();
    const Handover::Weights& weights = weights_.acquire();
    next = std::ranges::copy(weights.prepared, list_held(weights.values, next)).out;
    for (const MemoryView& output : outputs) *next++ = output.data();
    for (const State& written : states_) *next++ = written.memory;
    executable_->after_preparation().run(externals_, memory_.get(), threads_);
  }

  void reset() {
    for (const State& state : states_)
      std::copy_n(state.initial.bytes().data(), state.initial.bytes().size(),
                  state.memory->write_on_host());
  }

  void refresh_weights() {
    weights_.publish([&] {
      Handover::Weights weights{values_of(false)};
      bring_within_reach(weights.values);
      std::vector<External> inputs(trace_->function.inputs.size());
      list_held(weights.values, inputs.begin() + std::ssize(inputs_));
      weights.prepared = executable_->prepared_from(inputs);
      return weights;
    });
  }

 private:
  struct State {
    Tensor initial;
    Buffer memory;
  };

  using Cursor = std::vector<External>::iterator;

  /// The inputs that follow the arguments.
  Cursor list_held(const std::vector<Tensor>& weights, Cursor next) const {
    auto weight = weights.begin();
    auto state = states_.begin();
    for (const ir::Trace::UsedVariable& variable : trace_->variables)
      *next++ = variable.written ? (state++)->memory : ir::buffer_of(*weight++);
    for (const Tensor& data : trace_->captured) *next++ = ir::buffer_of(data);
    return next;
  }

  /// A first touch of a page would be a trip to the system.
  static Block touched(std::uint64_t bytes) {
    Block block = allocate_block(bytes);
    std::fill_n(block.get(), bytes, std::byte{0});
    return block;
  }

  /// A run on the host must not have to fetch anything from a device.
  void bring_within_reach(const std::vector<Tensor>& values) const {
    for (const Tensor& x : values) {
      if (executable_->is_on_host()) ir::buffer_of(x)->read_on_host();
    }
  }

  void prepare_plan() {
    const ir::Function function = runtime::with_arguments(
        *trace_, map_each(inputs_, [](const MemoryView& view) { return type_of(view); }));
    check_writable("Runner", outputs_);
    runtime::check_outputs("Runner", outputs_,
                           std::span(function.outputs).first(trace_->result_count));
    plan::Interface interface{.donations = runtime::writes_of(*trace_),
                              .steady_inputs = runtime::steady_inputs_of(*trace_)};
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      runtime::note_layout(interface.input_layouts, i, inputs_[i]);
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      runtime::note_layout(interface.output_layouts, i, outputs_[i]);
    executable_ = runtime::prepare(function, interface);
    memory_ = touched(executable_->memory_bytes(threads_));
  }

  /// The variables that the graph writes, or the others, at one instant.
  std::vector<Tensor> values_of(bool written) const {
    std::vector<ir::CellPtr> cells;
    std::vector<TensorType> types;
    for (std::size_t i = 0; i < trace_->variables.size(); ++i) {
      if (trace_->variables[i].written != written) continue;
      cells.push_back(trace_->variables[i].cell);
      types.push_back(trace_->function.inputs[inputs_.size() + i].type());
    }
    std::vector<Tensor> values = ir::snapshot(cells);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i].type() != types[i])
        fail("Runner", "a variable was {} when the graph was traced, but is now {}", types[i],
             values[i].type());
    }
    return values;
  }

  void take_state() {
    for (const Tensor& value : values_of(true))
      states_.push_back({value, allocate_buffer(value.bytes().size())});
    reset();
  }

  std::shared_ptr<const ir::Trace> trace_;
  /// For their layouts only.
  std::vector<MemoryView> inputs_, outputs_;
  int threads_;
  std::unique_ptr<plan::Executable> executable_;
  Block memory_;
  /// Room for a copy of each input, in case an output overlaps it.
  std::vector<Block> staging_;
  std::vector<State> states_;
  Handover weights_;
  std::vector<External> externals_;
};

Runner::Runner(const Graph& graph, const std::vector<MemoryView>& inputs,
               const std::vector<MemoryView>& outputs, const RunnerOptions& options)
    : prepared_(std::make_unique<Prepared>(graph.trace_, inputs, outputs, options.threads)) {}
Runner::Runner(Runner&&) noexcept = default;
Runner& Runner::operator=(Runner&&) noexcept = default;
Runner::~Runner() = default;

void Runner::run(std::span<const MemoryView> inputs, std::span<const MemoryView> outputs) {
  prepared_->run(inputs, outputs);
}
void Runner::reset() { prepared_->reset(); }
void Runner::refresh_weights() { prepared_->refresh_weights(); }

}  // namespace weft
