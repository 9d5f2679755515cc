#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {

ir::Function cast_products(const ir::Function& function, DType narrow) {
  return ir::rewrite(function, [&](const ir::Node& node, ops::Inputs in) -> std::vector<Tensor> {
    if (!ir::is<ir::Matmul, ir::Conv>(node.op) || node.types[0].dtype != DType::f32) return {};
    return {cast(ir::emit(node.op, {cast(in[0], narrow), cast(in[1], narrow)}), DType::f32)};
  });
}

}  // namespace weft::passes
