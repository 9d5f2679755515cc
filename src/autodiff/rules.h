#pragma once

#include <weft/grad.h>

#include <optional>
#include <vector>

#include "ir/node.h"

namespace weft::autodiff {

/// One node as it was recorded. The node itself may drop its inputs once it is evaluated.
struct Step {
  const ir::Primitive& op() const { return recognized ? *recognized : ir::Node::of(result).op; }

  /// The node's first output.
  Tensor result;
  std::vector<Tensor> inputs;
  /// Which of the inputs need a gradient.
  std::vector<bool> wanted;
  /// The fused operation that stands for this node and those between it and `inputs`.
  std::optional<ir::Primitive> recognized = std::nullopt;
};

/// The gradient of each input, given those of the outputs. An undefined one is zero.
std::vector<Tensor> input_gradients(const Step& step, std::span<const Tensor> output_gradients);

/// The rule for a Loop.
std::vector<Tensor> loop_gradients(const Step& step, std::span<const Tensor> output_gradients);

/// The rules for norms, attention and recurrent layers. None if it is to go through the expansion.
std::optional<std::vector<Tensor>> layer_gradients(const Step& step, const ir::Fused& op,
                                                   const Tensor& gradient);

/// Differentiates `function` for its wanted inputs.
std::vector<Tensor> gradients_through(
    detail::FunctionRef<std::vector<Tensor>(std::span<const Tensor>)> function,
    const std::vector<Tensor>& inputs, const std::vector<bool>& wanted,
    std::span<const Tensor> output_gradients, detail::Forms forms = detail::Forms::recognized);

}  // namespace weft::autodiff
