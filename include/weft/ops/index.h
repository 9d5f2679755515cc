#pragma once

// Indices have any integer dtype, and negative ones count from the end. One out of range is an
// error when the result is computed.

#include <weft/ops/elementwise.h>

namespace weft {

/// The entries of `axis` at `indices`, whose shape replaces that axis.
Tensor take(const Tensor& x, const Tensor& indices, Axis axis = 0);
/// `take` of a table's rows, for which a negative index is an error.
Tensor embedding(const Tensor& table, const Tensor& indices);
/// The elements of x at `indices` along an axis. They have x's rank, and give the result's shape.
Tensor gather(const Tensor& x, Axis axis, const Tensor& indices);
/// x with `values` written where `gather` would read. Of repeated indices the last wins.
Tensor scatter(const Tensor& x, Axis axis, const Tensor& indices, const Operand& values);
/// x with `values` added where `gather` would read. Repeated indices add up.
Tensor scatter_add(const Tensor& x, Axis axis, const Tensor& indices, const Operand& values);

/// The i64 [count, rank] indices of the nonzero elements. It evaluates x at once.
Tensor nonzero(const Tensor& x);
/// The elements where a bool mask holds, as a vector. It evaluates the mask at once.
Tensor masked_select(const Tensor& x, const Tensor& mask);

}  // namespace weft
