#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {

ir::Function dots_as_sums(const ir::Function& function, const SteadyInputs& steady) {
  using namespace ir;
  const auto weights = steady_nodes(function, steady);
  return rewrite(function, [&](const Node& node, ops::Inputs in) -> std::vector<Tensor> {
    constexpr std::int64_t kShortestDot = 32;
    if (!is<Matmul>(node.op) || in[0].size(-1) < kShortestDot) return {};
    const bool one_column = in[1].size(-1) == 1,
               one_row_by_rows = in[0].size(-2) == 1 && made_by<Permute>(in[1]) &&
                                 !weights.contains(&Node::of(node.inputs[1]));
    if (!one_column && !one_row_by_rows) return {};
    return {
        reshape(sum(in[0] * transpose(in[1]), -1, {.dtype = in[0].dtype()}), node.types[0].shape)};
  });
}

}  // namespace weft::passes
