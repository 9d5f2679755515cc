#include <unordered_set>

#include "passes/pipeline.h"

namespace weft::passes {

// This only makes the two poolings equal; merging equal nodes does the rest.
ir::Function share_pool_taps(const ir::Function& function) {
  std::unordered_set<const ir::Node*> pooled_with_taps;
  for (const ir::Node* node : ir::sorted_nodes(function.outputs)) {
    const auto* pool = std::get_if<ir::MaxPool>(&node->op);
    if (pool != nullptr && pool->taps) pooled_with_taps.insert(&ir::Node::of(node->inputs[0]));
  }
  if (pooled_with_taps.empty()) return function;
  return ir::rewrite(function, [&](const ir::Node& node, std::span<const Tensor> in) {
    const auto* pool = std::get_if<ir::MaxPool>(&node.op);
    if (pool == nullptr || !pooled_with_taps.contains(&ir::Node::of(node.inputs[0]))) {
      return std::vector<Tensor>();
    }
    return ir::emit_all(ir::MaxPool{pool->window, pool->shape, true}, {in[0]});
  });
}

}  // namespace weft::passes
