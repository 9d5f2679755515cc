#include <algorithm>

#include "passes/pipeline.h"

namespace weft::passes {

ir::Function expand_fused(ir::Function function, const Target& target) {
  const auto is_missing = [&](const ir::Node* node) {
    const auto* fused = std::get_if<ir::Fused>(&node->op);
    return fused != nullptr && !target.implements(*fused, node->inputs);
  };
  // An expansion may hold further fused operations.
  while (std::ranges::any_of(ir::sorted_nodes(function.outputs), is_missing)) {
    function = ir::rewrite(function, [&](const ir::Node& node, std::span<const Tensor> in) {
      if (!is_missing(&node)) return std::vector<Tensor>();
      const auto& fused = std::get<ir::Fused>(node.op);
      return std::vector{fused.expand(fused, in)};
    });
  }
  return function;
}

}  // namespace weft::passes
