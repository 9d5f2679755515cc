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
ir::Fused cross_entropy_grad_op(const Shape& shape, std::int64_t ignore_index);

}  // namespace weft::ops
