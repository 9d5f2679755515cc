#include <algorithm>

#include "passes/narrow_products.h"

namespace weft::passes {
namespace {

using namespace ir;

bool gains_from_narrowing(const Node& node) {
  constexpr std::int64_t kFewestChannels = 32;
  if (!can_be_narrowed(node) || node.types[0].dtype != DType::f32) return false;
  const std::int64_t depth = node.inputs[0].size(kChannelAxis);
  return depth % 2 == 0 && !suits_winograd(node) &&
         std::min(depth, node.types[0].shape[kChannelAxis].value()) >= kFewestChannels;
}

bool is_widened_bf16(const Tensor& x) {
  return made_by<Cast>(x) != nullptr && operand(x, 0).dtype() == DType::bf16;
}

Tensor as_bf16(const Tensor& x) {
  return is_widened_bf16(x) ? operand(x, 0) : cast(x, DType::bf16);
}

Narrowing choose(const Node& node, const DotInstructions& dots, bool has_steady_weights) {
  // With fewer, the time goes to reading the weights.
  constexpr std::int64_t kFewestRows = 8;
  if (!gains_from_narrowing(node)) return Narrowing::none;
  const bool may_round = current_precision() == Precision::bf16;
  const Shape& y = node.types[0].shape;
  if (may_round && dots.has_bf16 && y.numel().value() >= kFewestRows * y[kChannelAxis].value())
    return Narrowing::bf16;
  // A matrix that changes must have its depth adjacent already, as a linear layer's has.
  const Tensor& weights = node.inputs[1];
  const bool is_ready = is_widened_bf16(weights) &&
                        (has_steady_weights || made_by<Permute>(operand(weights, 0)) != nullptr);
  return is_ready || (may_round && has_steady_weights) ? Narrowing::bf16_weights : Narrowing::none;
}

}  // namespace

Function narrow_float_products(const Function& function, const DotInstructions& dots,
                               const SteadyInputs& steady) {
  const auto is_bf16 = [](const Node* node) { return node->types[0].dtype == DType::bf16; };
  if (current_precision() != Precision::bf16 &&
      std::ranges::none_of(sorted_nodes(function.outputs), is_bf16))
    return function;
  const auto weights = steady_nodes(function, steady);
  const auto narrow = [&](const Node& node, ops::Inputs in) -> std::vector<Tensor> {
    if (!is<Matmul, Conv>(node.op)) return {};
    const Narrowing narrowing = choose(node, dots, weights.contains(&Node::of(node.inputs[1])));
    if (narrowing == Narrowing::none) return {};
    return {emit(with_narrowing(node.op, narrowing),
                 {narrowing == Narrowing::bf16 ? as_bf16(in[0]) : in[0], as_bf16(in[1])})};
  };
  return merge_equal_nodes(rewrite(function, narrow));
}

}  // namespace weft::passes
