#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {

// clamp(clamp(x, a, b), c, d) = clamp(x, clamp(a, c, d), clamp(b, c, d)), even for crossed bounds.
ir::Function merge_clamps(const ir::Function& function) {
  using namespace ir;
  return rewrite(function, [](const Node& node, ops::Inputs in) -> std::vector<Tensor> {
    const auto* outer = std::get_if<Fused>(&node.op);
    if (outer == nullptr || outer->kind != Fused::clamp || !made_by<Fused>(in[0], Fused::clamp))
      return {};
    const auto bound = [&](int side) {
      return minimum(maximum(operand(in[0], side), in[1]), in[2]);
    };
    return {emit(*outer, {operand(in[0], 0), bound(1), bound(2)})};
  });
}

}  // namespace weft::passes
