#pragma once

// Functions, and the two walks that everything else uses. Neither recurses, so depth is no limit.

#include <weft/detail/function_ref.h>

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/named_sizes.h"
#include "ir/node.h"

namespace weft::ir {

/// A pure computation. Its inputs are Input nodes, and it has no other leaves with data.
struct Function {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// The nodes that `roots` depend on, in the order that the program made them. A
/// node for which `is_leaf` holds is listed, but its inputs are not followed.
std::vector<Node*> sorted_nodes(std::span<const Tensor> roots,
                                detail::FunctionRef<bool(const Node&)> is_leaf);
std::vector<Node*> sorted_nodes(std::span<const Tensor> roots);

/// What stands in place of a node's outputs.
using Replacements = std::unordered_map<const Node*, std::vector<Tensor>>;
/// Given a node and its inputs' replacements, the node's own, or none to have it copied.
using Rule = detail::FunctionRef<std::vector<Tensor>(const Node& node, std::span<const Tensor> in)>;

/// Builds `roots` anew from the bottom up, starting from the nodes that are already `replaced`.
std::vector<Tensor> rebuild(std::span<const Tensor> roots, Replacements replaced, Rule rule);
std::vector<Tensor> rebuild(std::span<const Tensor> roots, Replacements replaced);

/// The function with `rule` applied to each node.
Function rewrite(const Function& function, Rule rule);

/// The function's outputs for these arguments, whose shapes give the named sizes their meaning.
std::vector<Tensor> call(const Function& function, std::span<const Tensor> arguments);
std::vector<Tensor> call(const Function& function, std::span<const Tensor> arguments,
                         const NamedSizes& sizes);

inline Tensor input_like(const TensorType& type, Device device = nullptr) {
  return emit(Input{type.dtype, type.shape, device});
}
inline Tensor input_like(const Tensor& x) { return input_like(x.type(), Node::of(x).device); }

/// The inputs, in order, and then the other nodes.
std::vector<Node*> nodes_of(const Function& function);

}  // namespace weft::ir
