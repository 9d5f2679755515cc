#include "runtime/record.h"

#include "core/error.h"
#include "core/util.h"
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
  const std::scoped_lock lock(history_mutex());
  ir::Function& function = trace.function;
  ir::Replacements replaced;
  for (const Tensor& input : function.inputs) replaced[&Node::of(input)] = {input};
  for (Node* node : ir::sorted_nodes(function.outputs, &is_captured)) {
    if (is_captured(*node)) {
      trace.captured.push_back(node->output(0));
      replaced[node] = {function.inputs.emplace_back(ir::input_like(node->types[0]))};
    } else if (ir::is<ir::Input>(node->op) && !replaced.contains(node)) {
      fail("compile",
           "the function uses a {} tensor from inside another traced function; pass it as an "
           "argument",
           node->types[0]);
    }
  }
  function.outputs = ir::rebuild(function.outputs, std::move(replaced));
}

}  // namespace

ir::Trace record(std::vector<Tensor> arguments, Graph::Body body) {
  ir::Scope scope(ir::Scope::Kind::tracing);
  ir::Trace trace;
  trace.function.outputs = body(arguments);
  trace.function.inputs = std::move(arguments);
  trace.result_count = trace.function.outputs.size();
  for (const ir::Scope::Entry& entry : scope.entries) {
    trace.variables.push_back({entry.cell, entry.written});
    trace.function.inputs.push_back(entry.initial);
    if (entry.written) trace.function.outputs.push_back(entry.current);
  }
  trace.frozen_guards = std::move(scope.frozen_guards);
  trace.range_guards = std::move(scope.range_guards);
  detach(trace);
  eval(trace.captured);
  return trace;
}

std::vector<plan::Donation> donations_of(const ir::Trace& trace) {
  std::vector<plan::Donation> donations;
  auto input = static_cast<int>(trace.argument_count());
  auto output = static_cast<int>(trace.result_count);
  for (const ir::Trace::UsedVariable& variable : trace.variables) {
    if (variable.written) donations.push_back({input, output++});
    ++input;
  }
  return donations;
}

}  // namespace weft::runtime
