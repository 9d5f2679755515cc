#pragma once

#include <vector>

#include "ir/node.h"

namespace weft::autodiff {

/// One node as it was recorded. The node itself may drop its inputs once it is evaluated.
struct Step {
  /// Only a node's first output carries a gradient.
  Tensor result;
  std::vector<Tensor> inputs;
};

/// The gradient for one floating input of a step, given `g`, the gradient of its result.
Tensor input_gradient(const Step& step, int input, const Tensor& g);

}  // namespace weft::autodiff
