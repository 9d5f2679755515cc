#include <algorithm>

#include "core/util.h"
#include "ir/key.h"
#include "passes/pipeline.h"

namespace weft::passes {

ir::Function merge_equal_nodes(const ir::Function& function) {
  std::unordered_map<std::string, std::vector<Tensor>> known;
  ir::Key key;
  return ir::rewrite(function, [&](const ir::Node& node, std::span<const Tensor> in) {
    std::vector<ir::ValueId> operands = map_each(in, ir::id_of);
    const auto* binary = std::get_if<ir::Binary>(&node.op);
    if (binary != nullptr && binary->commutes()) std::ranges::sort(operands);

    key.clear();
    key.add(node.op);
    for (const auto& [serial, output] : operands) {
      key.add(serial);
      key.add(output);
    }
    std::vector<Tensor>& outputs = known[key.bytes()];
    if (outputs.empty()) outputs = ir::emit_all(node.op, {in.begin(), in.end()});
    return outputs;
  });
}

}  // namespace weft::passes
