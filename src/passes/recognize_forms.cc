#include "ops/recognize.h"
#include "passes/pipeline.h"

namespace weft::passes {

ir::Function recognize_forms(const ir::Function& function) {
  return ir::rewrite(function, [](const ir::Node& node, std::span<const Tensor> in) {
    std::vector<Tensor> copy = ir::emit_all(node.op, {in.begin(), in.end()});
    std::optional<ops::Recognized> found = ops::recognize(copy[0]);
    return found ? ir::emit_all(std::move(found->op), std::move(found->inputs)) : copy;
  });
}

}  // namespace weft::passes
