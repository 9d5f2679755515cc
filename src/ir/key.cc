#include "ir/key.h"

#include "ir/function.h"

namespace weft::ir {

void Key::add(const Function& function) {
  const std::vector<Node*> nodes = nodes_of(function);
  std::unordered_map<const Node*, std::size_t> numbers;
  const auto add_references = [&](const std::vector<Tensor>& tensors) {
    add(tensors.size());
    for (const Tensor& x : tensors) {
      add(numbers.at(&Node::of(x)));
      add(Node::output_of(x));
    }
  };
  add(nodes.size());
  for (const Node* node : nodes) {
    add(node->op);
    add_references(node->inputs);
    numbers.emplace(node, numbers.size());
  }
  add_references(function.outputs);
}

}  // namespace weft::ir
