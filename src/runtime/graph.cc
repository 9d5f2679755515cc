#include <weft/graph.h>
#include <weft/variable.h>

#include <algorithm>
#include <ostream>

#include "core/axes.h"
#include "core/error.h"
#include "core/util.h"
#include "ir/print.h"
#include "runtime/devices.h"
#include "runtime/record.h"

namespace weft {
namespace {

std::vector<TensorType> types_of(const std::vector<Tensor>& tensors, std::size_t count) {
  std::vector<TensorType> types;
  for (std::size_t i = 0; i < count; ++i) types.push_back(tensors[i].type());
  return types;
}

/// Applies the trace's operations, and hands its writes to the open scope.
std::vector<Tensor> inline_trace(const ir::Trace& trace, std::vector<Tensor> arguments) {
  for (const auto& [cell, frozen] : trace.frozen_guards) {
    if (ir::Scope::is_frozen(cell) == frozen) continue;
    fail("Graph", "a variable has been {} since this graph was traced; trace it again",
         frozen ? "unfrozen" : "frozen");
  }
  std::vector<ir::CellPtr> cells;
  for (const ir::Trace::UsedVariable& variable : trace.variables) cells.push_back(variable.cell);
  append(arguments, ir::Scope::read_all(cells));
  append(arguments, trace.captured);
  std::vector<Tensor> outputs = ir::call(trace.function, arguments);
  for (const auto [input, output] : runtime::writes_of(trace)) {
    ir::Scope::write(cells[input - trace.argument_count()], outputs[output]);
  }
  outputs.resize(trace.result_count);
  return outputs;
}

}  // namespace

Graph::Graph(const std::vector<TensorType>& inputs, Body body)
    : trace_(std::make_shared<ir::Trace>(runtime::record(
          map_each(inputs, [](const TensorType& type) { return ir::input_like(type); }), body))),
      shown_(trace_, &trace_->function) {}

std::vector<TensorType> Graph::input_types() const {
  return types_of(trace_->function.inputs, trace_->argument_count());
}

std::vector<TensorType> Graph::output_types() const {
  return types_of(trace_->function.outputs, trace_->result_count);
}

std::vector<std::string> Graph::operations() const {
  std::vector<std::string> names;
  for (const ir::Node* node : ir::sorted_nodes(shown_->outputs)) {
    if (!ir::is<ir::Input>(node->op)) names.emplace_back(ir::name_of(node->op));
  }
  return names;
}

std::vector<Tensor> Graph::operator()(const std::vector<Tensor>& inputs) const {
  if (inputs.size() != trace_->argument_count())
    fail("Graph", "takes {} inputs, but got {}", trace_->argument_count(), inputs.size());
  const auto apply = [&] { return inline_trace(*trace_, inputs); };
  return std::ranges::any_of(trace_->variables, &ir::Trace::UsedVariable::written)
             ? transaction(apply)
             : apply();
}

Graph Graph::optimized() const {
  const ir::Unlogged unlogged;
  Graph graph = *this;
  graph.shown_ = std::make_shared<ir::Function>(passes::optimize(trace_->function));
  return graph;
}

PlanSummary Graph::plan(const std::vector<Shape>& input_shapes,
                        const CompileOptions& options) const {
  std::vector<TensorType> types = input_types();
  if (!input_shapes.empty()) types.resize(input_shapes.size());
  for (std::size_t i = 0; i < input_shapes.size(); ++i) types[i].shape = input_shapes[i];
  const plan::Interface interface = runtime::interface_of(*trace_, options);
  const plan::Plan plan = plan::make_split_plan(runtime::with_arguments(*trace_, types), interface,
                                                runtime::default_backend())
                              .plan;

  PlanSummary summary;
  for (const plan::Step& step : plan.steps) {
    summary.sliced_regions += step.is_region() ? 1 : 0;
    for (const plan::Kernel& kernel : step.kernels)
      summary.kernels.emplace_back(ir::name_of(kernel.op));
  }
  summary.arena_bytes = plan.arena_bytes;
  summary.thread_bytes = plan.thread_bytes;
  summary.memory_bytes = plan::memory_bytes(plan);
  summary.text = plan::to_string(plan);
  summary.json = plan::to_json(plan);
  summary.dot = plan::to_dot(plan);
  return summary;
}

std::string Graph::json() const { return ir::to_json(*shown_); }
std::string Graph::dot() const { return ir::to_dot(*shown_); }

std::ostream& operator<<(std::ostream& out, const Graph& graph) {
  return out << ir::to_string(*graph.shown_);
}

}  // namespace weft
