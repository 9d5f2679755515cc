#include <unordered_set>

#include "ops/recurrent.h"
#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {
namespace {

using namespace ir;

const Fused* as_lstm(const Node& node) {
  const auto* fused = std::get_if<Fused>(&node.op);
  return fused != nullptr && fused->kind == Fused::lstm ? fused : nullptr;
}

}  // namespace

// This only makes the two nodes equal; merging equal nodes does the rest.
Function share_kept_values(const Function& function) {
  std::unordered_set<const Node*> pooled_with_taps, run_with_gates;
  for (const Node* node : sorted_nodes(function.outputs)) {
    const auto* pool = std::get_if<MaxPool>(&node->op);
    if (pool != nullptr && pool->taps) pooled_with_taps.insert(&Node::of(node->inputs[0]));
    const Fused* lstm = as_lstm(*node);
    if (lstm != nullptr && lstm->shape[0] == ops::kStatesAndGates)
      run_with_gates.insert(&Node::of(node->inputs[0]));
  }
  if (pooled_with_taps.empty() && run_with_gates.empty()) return function;
  return rewrite(function, [&](const Node& node, ops::Inputs in) -> std::vector<Tensor> {
    const auto* pool = std::get_if<MaxPool>(&node.op);
    if (pool != nullptr && pooled_with_taps.contains(&Node::of(node.inputs[0])))
      return emit_all(MaxPool{pool->window, pool->shape, true}, {in[0]});
    const Fused* lstm = as_lstm(node);
    if (lstm == nullptr || !run_with_gates.contains(&Node::of(node.inputs[0]))) return {};
    Fused with_gates = *lstm;
    with_gates.shape = with_size(lstm->shape, 0, ops::kStatesAndGates);
    return {slice(emit(with_gates, {in.begin(), in.end()}), 0, 0, lstm->shape[0].value())};
  });
}

}  // namespace weft::passes
