#pragma once

// The corner of the tensor language that only the library speaks.

#include <weft/ops.h>

#include <string_view>

#include "ir/node.h"

namespace weft::ops {

/// A scalar that is part of the plan's structure.
Tensor literal(Scalar value, DType dtype);
/// A user's scalar, which may change without a new plan. An integer must fit the dtype.
Tensor number(std::string_view op, Scalar value, DType dtype);
/// The number of elements in a shape, whose sizes may be named, as a scalar.
Tensor count_of(const Shape& shape, DType dtype);

/// The dtype of a number by itself: f32, i64 or bool.
DType default_dtype(DType number_dtype);
/// x if it is floating, else as f32.
Tensor to_floating(const Tensor& x);
/// The dtype that sums of `dtype` accumulate in, where that matters: f32 for the 16-bit floats.
DType accumulation_dtype(DType dtype);
void require_floating(std::string_view op, const Tensor& x);
/// Integer indices or labels as i64.
Tensor to_indices(std::string_view op, const Tensor& x);

/// Promotes, broadcasts and applies.
Tensor binary(ir::Binary::Kind kind, const Operand& a, const Operand& b);

/// The adjoint of broadcasting from `shape`.
Tensor sum_to(const Tensor& x, const Shape& shape);
/// Which of 0 to size - 1 each position along `axis` is, broadcastable to `shape`.
Tensor positions_along(const Shape& shape, int axis, DType dtype);

/// x with zeros on both sides of its spatial axes, and the inverse.
Tensor pad_images(const Tensor& x, const Extents& padding);
Tensor crop_images(const Tensor& x, const Extents& padding);
/// The shape that `pad_images` gives.
Shape padded_shape(Shape shape, const Extents& padding);
/// The element of each window of x at the tap that `taps` names: the adjoint of ir::Unpool.
Tensor pick_taps(const Tensor& x, const Tensor& taps, const ir::Window& window);

/// The gradient for the logits, given one for each row's loss.
Tensor cross_entropy_grad(const Tensor& logits, const Tensor& labels, const Tensor& row_gradients,
                          std::int64_t ignore_index);

}  // namespace weft::ops
