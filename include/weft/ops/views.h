#pragma once

// These change how elements are indexed. Kernels read through them without a copy where they can.

#include <weft/tensor.h>

#include <cstdint>
#include <optional>

namespace weft {

/// The same row-major elements in another shape. One size may be -1, and is then inferred.
Tensor reshape(const Tensor& x, Shape shape);
/// Merges the axes from `first` to `last`, inclusive.
Tensor flatten(const Tensor& x, Axis first = 0, Axis last = -1);
/// Removes the given axes, which must have size 1; by default, every axis of size 1.
Tensor squeeze(const Tensor& x, const Axes& axes = {});
/// Inserts an axis of size 1, so that it is `axis` of the result.
Tensor unsqueeze(const Tensor& x, Axis axis);
/// Reorders the axes: axis i of the result is axis `order[i]` of x.
Tensor permute(const Tensor& x, const Axes& order);
/// Swaps two axes.
Tensor transpose(const Tensor& x, Axis a, Axis b);
/// Swaps the last two axes. A tensor with fewer is returned as it is.
Tensor transpose(const Tensor& x);
/// Repeats x along new leading axes and axes of size 1.
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Python's x[start:stop:step] along one axis: bounds clamp, and std::nullopt leaves one out.
Tensor slice(const Tensor& x, Axis axis, std::optional<std::int64_t> start,
             std::optional<std::int64_t> stop = {}, std::int64_t step = 1);
/// Like `broadcast_to`, but x's axes line up with the first of the shape's.
Tensor broadcast_left(const Tensor& x, const Shape& shape);
/// `length` entries of an axis from `start`. They must all exist.
Tensor narrow(const Tensor& x, Axis axis, std::int64_t start, std::int64_t length);
/// One entry of an axis, without that axis.
Tensor select(const Tensor& x, Axis axis, std::int64_t index);
/// Reverses the given axes; by default, all of them.
Tensor flip(const Tensor& x, const Axes& axes = {});
/// x itself. Every tensor reads as row-major, and strides inside a plan are the planner's.
Tensor contiguous(const Tensor& x);

}  // namespace weft
