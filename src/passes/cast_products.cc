#include <ranges>

#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {
namespace {

/// Values on their way to an integer, such as the sums of quantized operators, must stay exact.
std::unordered_set<const ir::Node*> whole_numbers_in(const ir::Function& function) {
  std::unordered_set<const ir::Node*> found;
  const std::vector<ir::Node*> nodes = ir::sorted_nodes(function.outputs);
  for (const ir::Node* node : std::views::reverse(nodes)) {
    if ((ir::is<ir::Cast>(node->op) && is_integer(node->types[0].dtype)) ||
        (ir::is_view(node->op) && found.contains(node)))
      found.insert(&ir::Node::of(node->inputs[0]));
  }
  return found;
}

}  // namespace

ir::Function cast_products(const ir::Function& function, DType narrow) {
  const auto exact = whole_numbers_in(function);
  return ir::rewrite(function, [&](const ir::Node& node, ops::Inputs in) -> std::vector<Tensor> {
    if (!ir::is<ir::Matmul, ir::Conv>(node.op) || node.types[0].dtype != DType::f32 ||
        exact.contains(&node))
      return {};
    return {cast(ir::emit(node.op, {cast(in[0], narrow), cast(in[1], narrow)}), DType::f32)};
  });
}

}  // namespace weft::passes
