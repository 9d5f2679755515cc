#include "runtime/runner_plan.h"

#include <algorithm>

#include "core/borrowed.h"
#include "core/error.h"
#include "core/os.h"
#include "core/util.h"
#include "runtime/devices.h"
#include "runtime/record.h"

namespace weft::runtime {
namespace {

/// Room for a copy of an input, in case an output overlaps it.
std::int64_t staging_bytes(const MemoryView& input) {
  return round_up(std::ssize(extent_of(input)), os::kCacheLine);
}

int count_differences(RunnerPlan::Views given, RunnerPlan::Views planned) {
  int count = 0;
  for (std::size_t i = 0; i < std::min(given.size(), planned.size()); ++i)
    count += same_layout(given[i], planned[i]) ? 0 : 1;
  return count;
}

/// For lists of views that differ.
[[noreturn]] void refuse_layouts(const char* noun, RunnerPlan::Views given,
                                 RunnerPlan::Views planned) {
  if (given.size() != planned.size())
    fail("Runner", "takes {} {}s, but got {}", planned.size(), noun, given.size());
  const auto [view, wanted] = std::ranges::mismatch(given, planned, same_layout);
  fail("Runner",
       "{} {} is {} with strides [{}], but the nearest plan is for {} with strides [{}]; "
       "prepare() adds plans for other sizes and strides",
       noun, view - given.begin(), type_of(*view), fmt::join(view->strides(), ", "),
       type_of(*wanted), fmt::join(wanted->strides(), ", "));
}

}  // namespace

RunnerPlan::RunnerPlan(std::shared_ptr<const ir::Trace> trace, Views inputs, Views outputs)
    : trace_(std::move(trace)),
      inputs_(inputs.begin(), inputs.end()),
      outputs_(outputs.begin(), outputs.end()) {
  const ir::Function function = with_arguments(*trace_, types_of(inputs));
  check_writable("Runner", outputs);
  check_outputs("Runner", outputs, std::span(function.outputs).first(trace_->result_count));
  const plan::Interface interface{.donations = writes_of(*trace_),
                                  .input_layouts = layouts_of(inputs),
                                  .output_layouts = layouts_of(outputs),
                                  .steady_inputs = steady_inputs_of(*trace_)};
  executable_ = prepare(function, interface);
  bring_within_reach(trace_->captured);
}

std::int64_t RunnerPlan::memory_bytes(int threads) const {
  std::int64_t bytes = executable_->memory_bytes(threads);
  for (const MemoryView& input : inputs_) bytes += staging_bytes(input);
  return bytes;
}

bool RunnerPlan::suits(Views inputs, Views outputs) const {
  return std::ranges::equal(inputs, inputs_, same_layout) &&
         std::ranges::equal(outputs, outputs_, same_layout);
}

std::pair<int, int> RunnerPlan::mismatches(Views inputs, Views outputs) const {
  return {count_differences(inputs, inputs_), count_differences(outputs, outputs_)};
}

void RunnerPlan::refuse(Views inputs, Views outputs) const {
  if (!std::ranges::equal(inputs, inputs_, same_layout)) refuse_layouts("input", inputs, inputs_);
  refuse_layouts("output", outputs, outputs_);
}

void RunnerPlan::use_state(const std::map<ir::CellPtr, Buffer>& state) {
  for (const ir::Trace::UsedVariable& variable : trace_->variables) {
    if (variable.written) state_.push_back(state.at(variable.cell));
  }
}

void RunnerPlan::check_types(const Values& values) const {
  for (std::size_t i = 0; i < trace_->variables.size(); ++i) {
    const auto found = values.find(trace_->variables[i].cell);
    const TensorType& traced = trace_->function.inputs[inputs_.size() + i].type();
    if (found != values.end() && found->second.type() != traced)
      fail("Runner", "a variable was {} when the graph was traced, but is now {}", traced,
           found->second.type());
  }
}

RunnerPlan::Weights RunnerPlan::weights_from(const Values& values) const {
  Weights own;
  for (const ir::Trace::UsedVariable& variable : trace_->variables) {
    if (!variable.written) own.values.push_back(values.at(variable.cell));
  }
  bring_within_reach(own.values);
  std::vector<External> inputs(trace_->function.inputs.size());
  list_held(own.values, inputs.begin() + std::ssize(inputs_));
  own.prepared = executable_->prepared_from(inputs);
  return own;
}

void RunnerPlan::make_room_for(const Weights& weights) {
  externals_.resize(trace_->function.inputs.size() + weights.prepared.size() +
                    trace_->function.outputs.size());
}

void RunnerPlan::run(Views inputs, Views outputs, const Weights& weights, std::byte* memory,
                     int threads) {
  check_writable("Runner", outputs);
  auto next = externals_.begin();
  for (const MemoryView& input : inputs) {
    if (overlaps(input, outputs)) {
      *next++ = stage(input, memory);
      memory += staging_bytes(input);
    } else {
      *next++ = input.data();
    }
  }
  next = std::ranges::copy(weights.prepared, list_held(weights.values, next)).out;
  for (const MemoryView& output : outputs) *next++ = output.data();
  std::ranges::copy(state_, next);
  executable_->after_preparation().run(externals_, memory, threads);
}

RunnerPlan::Cursor RunnerPlan::list_held(const std::vector<Tensor>& weights, Cursor next) const {
  auto weight = weights.begin();
  auto state = state_.begin();
  for (const ir::Trace::UsedVariable& variable : trace_->variables)
    *next++ = variable.written ? *state++ : ir::buffer_of(*weight++);
  for (const Tensor& data : trace_->captured) *next++ = ir::buffer_of(data);
  return next;
}

// A run on the host must not have to fetch anything from a device.
void RunnerPlan::bring_within_reach(const std::vector<Tensor>& values) const {
  for (const Tensor& x : values) {
    if (executable_->is_on_host()) ir::buffer_of(x)->read_on_host();
  }
}

}  // namespace weft::runtime
