#include "runtime/record.h"

#include "core/borrowed.h"
#include "core/error.h"
#include "core/util.h"
#include "ir/print.h"
#include "runtime/history.h"

namespace weft::runtime {
namespace {

using ir::Node;

/// Whether the node is computed once, now, and enters the trace as data. Numbers and views stay in
/// the graph, where they take no memory.
bool is_captured(const Node& node) {
  return !node.symbolic && !ir::is<ir::Constant>(node.op) && node.types.size() == 1 &&
         (node.evaluated() || !ir::is_view(node.op));
}

/// Gives the trace nodes of its own, which evaluation will never change.
void detach(ir::Trace& trace) {
  const ir::Unlogged unlogged;
  const std::scoped_lock lock(history_mutex());
  ir::Function& function = trace.function;
  ir::Replacements replaced;
  for (const Tensor& input : function.inputs) replaced[&Node::of(input)] = {input};
  for (Node* node : ir::sorted_nodes(function.outputs, &is_captured)) {
    if (is_captured(*node)) {
      trace.captured.push_back(node->output(0));
      replaced[node] = {function.inputs.emplace_back(ir::input_like(node->output(0)))};
    } else if (ir::is<ir::Input>(node->op) && !replaced.contains(node)) {
      fail("compile",
           "the function uses a {} tensor from inside another traced function; pass it as an "
           "argument",
           node->types[0]);
    }
  }
  function.outputs = ir::rebuild(function.outputs, std::move(replaced));
}

/// The writes of those variables that have memory to give.
std::vector<plan::Donation> donations_of(const ir::Trace& trace) {
  std::vector<plan::Donation> writes = writes_of(trace);
  std::erase_if(writes, [&](const plan::Donation& write) {
    return trace.variables[write.input - trace.argument_count()].cell == ir::effects_cell();
  });
  return writes;
}

}  // namespace

ir::Trace record(std::vector<Tensor> arguments, Graph::Body body) {
  ir::Scope scope(ir::Scope::Kind::tracing);
  ir::Trace trace;
  trace.function.outputs = body(arguments);
  trace.function.inputs = std::move(arguments);
  trace.result_count = trace.function.outputs.size();
  for (const ir::Scope::Entry& entry : scope.entries) {
    trace.variables.push_back({entry.cell, entry.written, entry.cell->generation});
    trace.function.inputs.push_back(entry.initial);
    if (entry.written) trace.function.outputs.push_back(entry.current);
  }
  trace.frozen_guards = std::move(scope.frozen_guards);
  trace.range_guards = std::move(scope.range_guards);
  detach(trace);
  eval(trace.captured);
  return trace;
}

std::vector<plan::Donation> writes_of(const ir::Trace& trace) {
  std::vector<plan::Donation> donations;
  auto input = static_cast<int>(trace.argument_count());
  auto output = static_cast<int>(trace.result_count);
  for (const ir::Trace::UsedVariable& variable : trace.variables) {
    if (variable.written) donations.push_back({input, output++});
    ++input;
  }
  return donations;
}

std::map<int, const void*> steady_inputs_of(const ir::Trace& trace) {
  std::map<int, const void*> steady;
  auto input = static_cast<int>(trace.argument_count());
  for (const ir::Trace::UsedVariable& variable : trace.variables) {
    if (!variable.written && !variable.cell->borrowed) steady[input] = variable.cell.get();
    ++input;
  }
  for (const Tensor& data : trace.captured) steady[input++] = ir::buffer_of(data).get();
  return steady;
}

plan::Interface interface_of(const ir::Trace& trace, const CompileOptions& options) {
  plan::Interface interface{.donations = donations_of(trace),
                            .memory_budget = options.memory_budget};
  if (options.prepares_weights) interface.steady_inputs = steady_inputs_of(trace);
  return interface;
}

ir::Function with_arguments(const ir::Trace& trace, const std::vector<TensorType>& types) {
  const ir::Unlogged unlogged;
  if (types.size() != trace.argument_count())
    fail("Graph", "takes {} inputs, but got {}", trace.argument_count(), types.size());
  ir::Function function;
  for (const Tensor& input : trace.function.inputs) {
    const std::size_t number = function.inputs.size();
    const TensorType& type = number < types.size() ? types[number] : input.type();
    if (type.shape.is_named())
      fail("Graph", "to plan, give a shape in numbers for the input {}", type);
    function.inputs.push_back(ir::input_like(type, Node::of(input).device));
  }
  function.outputs = ir::call(trace.function, function.inputs);
  return function;
}

void note_layout(std::map<int, Layout>& layouts, std::size_t number, const MemoryView& view) {
  Layout layout = layout_of(view);
  if (layout.numel() > 0 && !layout.is_row_major())
    layouts[static_cast<int>(number)] = std::move(layout);
}

std::map<int, Layout> layouts_of(std::span<const MemoryView> views) {
  std::map<int, Layout> layouts;
  for (std::size_t i = 0; i < views.size(); ++i) note_layout(layouts, i, views[i]);
  return layouts;
}

void check_outputs(std::string_view op, std::span<const MemoryView> outputs,
                   std::span<const Tensor> results) {
  if (outputs.size() != results.size())
    fail(op, "got {} outputs for {} results", outputs.size(), results.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (type_of(outputs[i]) != results[i].type())
      fail(op, "result {} is {}, but its output is {}", i, results[i].type(), type_of(outputs[i]));
  }
}

}  // namespace weft::runtime
