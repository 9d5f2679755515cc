#include "ir/function.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_set>

namespace weft::ir {
namespace {

Replacements pair_up(std::span<const Tensor> inputs, std::span<const Tensor> values) {
  Replacements replaced;
  for (std::size_t i = 0; i < inputs.size(); ++i) replaced[&Node::of(inputs[i])] = {values[i]};
  return replaced;
}

}  // namespace

std::vector<Node*> sorted_nodes(std::span<const Tensor> roots,
                                detail::FunctionRef<bool(const Node&)> is_leaf) {
  std::vector<Node*> sorted;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_set<const Node*> seen(&memory);
  const auto reach = [&](std::span<const Tensor> tensors) {
    for (const Tensor& x : tensors) {
      if (seen.insert(&Node::of(x)).second) sorted.push_back(&Node::of(x));
    }
  };
  reach(roots);
  for (std::size_t next = 0; next < sorted.size(); ++next) {  // NOLINT(*-loop-convert): it grows.
    if (!is_leaf(*sorted[next])) reach(sorted[next]->inputs);
  }
  std::ranges::sort(sorted, {}, &Node::serial);
  return sorted;
}

std::vector<Node*> sorted_nodes(std::span<const Tensor> roots) {
  return sorted_nodes(roots, [](const Node&) { return false; });
}

std::vector<Node*> nodes_of(const Function& function) {
  std::vector<Node*> nodes = sorted_nodes(function.outputs);
  std::erase_if(nodes, [](const Node* node) { return is<Input>(node->op); });
  std::vector<Node*> inputs(function.inputs.size());
  std::ranges::transform(function.inputs, inputs.begin(),
                         [](const Tensor& x) { return &Node::of(x); });
  nodes.insert(nodes.begin(), inputs.begin(), inputs.end());
  return nodes;
}

std::vector<Tensor> rebuild(std::span<const Tensor> roots, Replacements replaced, Rule rule) {
  const auto is_replaced = [&](const Node& node) { return replaced.contains(&node); };
  const auto replacements_of = [&](std::span<const Tensor> tensors) {
    std::vector<Tensor> found;
    found.reserve(tensors.size());
    for (const Tensor& x : tensors) found.push_back(replaced.at(&Node::of(x))[Node::output_of(x)]);
    return found;
  };
  const std::vector<Node*> nodes = sorted_nodes(roots, is_replaced);
  replaced.reserve(replaced.size() + nodes.size());
  // Two calls of one graph must not share their checkpoints.
  std::unordered_map<Phase, Phase> checkpoints;
  const auto copy_of = [&](Phase phase) {
    return phase > kPlainPhase
               ? checkpoints.try_emplace(phase, new_checkpoint_phase()).first->second
               : phase;
  };
  for (const Node* node : nodes) {
    if (is_replaced(*node)) continue;
    const InPhase phase(copy_of(node->phase));
    std::vector<Tensor> inputs = replacements_of(node->inputs);
    std::vector<Tensor> outputs = rule(*node, inputs);
    replaced[node] = outputs.empty() ? emit_all(node->op, std::move(inputs)) : std::move(outputs);
  }
  return replacements_of(roots);
}

std::vector<Tensor> rebuild(std::span<const Tensor> roots, Replacements replaced) {
  return rebuild(roots, std::move(replaced),
                 [](const Node&, std::span<const Tensor>) { return std::vector<Tensor>(); });
}

Function rewrite(const Function& function, Rule rule) {
  return {function.inputs,
          rebuild(function.outputs, pair_up(function.inputs, function.inputs), rule)};
}

std::vector<Tensor> call(const Function& function, std::span<const Tensor> arguments) {
  return call(function, arguments, NamedSizes(function.inputs, arguments));
}

std::vector<Tensor> call(const Function& function, std::span<const Tensor> arguments,
                         const NamedSizes& sizes) {
  return rebuild(function.outputs, pair_up(function.inputs, arguments),
                 [&](const Node& node, std::span<const Tensor> in) {
                   return emit_all(sizes.substitute(node.op), {in.begin(), in.end()});
                 });
}

}  // namespace weft::ir
