#pragma once

// The fused nodes that gradient rules, passes and `recognize` make. Each carries its expansion.

#include "ir/node.h"

namespace weft::ops {

/// softmax or log_softmax.
ir::Fused softmax_op(ir::Fused::Kind kind, const Shape& shape, int axis);
/// gelu or gelu_tanh.
ir::Fused gelu_op(ir::Fused::Kind kind, const Shape& shape);
/// layer_norm or rms_norm.
ir::Fused norm_op(ir::Fused::Kind kind, const Shape& shape, int first_axis);
ir::Fused attention_op(const Shape& shape, bool zeros_if_masked);
ir::Fused attention_grad_op(const ir::Fused& attention, const Shape& shape);
ir::Fused norm_grad_op(const ir::Fused& norm);
ir::Fused gelu_grad_op(const Shape& shape);
ir::Fused cross_entropy_grad_op(const Shape& shape, std::int64_t ignore_index);

/// A norm's input less any mean, and the factor that gives it a variance of 1.
struct Standardized {
  /// For layer_norm, rms_norm, batch_norm or their gradients, and (x, eps, ...).
  Standardized(const ir::Fused& norm, std::span<const Tensor> inputs);

  /// The sum over the axes that the statistics are taken over.
  Tensor total(const Tensor& x) const;
  /// x's gradient, less the factor, from that of deviation * factor.
  Tensor pull_back(const Tensor& gradient) const;

  bool centres;
  std::vector<int> axes;
  Tensor mean, deviation, variance, factor;
};

}  // namespace weft::ops
