#pragma once

#include <weft/ops/elementwise.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace weft {

/// Joins tensors along an axis that they have.
Tensor concat(const std::vector<Tensor>& tensors, Axis axis = 0);
/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, Axis axis = 0);
/// Pieces of `size` entries along an axis; the last may be shorter.
std::vector<Tensor> split(const Tensor& x, std::int64_t size, Axis axis = 0);
/// Pieces of these sizes, which must add up to the axis.
std::vector<Tensor> split(const Tensor& x, const Shape& sizes, Axis axis = 0);
/// `count` pieces that differ by one entry at most, and none empty: 7 into 3 gives 3, 2, 2.
std::vector<Tensor> chunk(const Tensor& x, std::int64_t count, Axis axis = 0);

enum class PadMode : std::uint8_t { constant, reflect, edge };

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;
};

/// Adds entries before and after the last axis, then the one before it, and so on. Negative crops.
Tensor pad(const Tensor& x, const std::vector<std::int64_t>& amounts,
           const PadOptions& options = {});
/// Repeats the whole of x along its last axes.
Tensor tile(const Tensor& x, const Shape& repeats);
/// Repeats each entry of an axis, or by default each element of x, `count` times.
Tensor repeat_interleave(const Tensor& x, std::int64_t count, std::optional<Axis> axis = {});
/// Repeats each entry by its own count, which may be 0. The counts are read at once.
Tensor repeat_interleave(const Tensor& x, const Tensor& counts, std::optional<Axis> axis = {});
/// Zeros what lies above a diagonal of the last two axes.
Tensor tril(const Tensor& x, std::int64_t diagonal = 0);
/// Zeros what lies below a diagonal of the last two axes.
Tensor triu(const Tensor& x, std::int64_t diagonal = 0);

// An offset that is negative, or leaves too little room, is an error when the result is computed.

/// `length` entries of an axis, from an integer offset that may change between runs of one plan.
Tensor slice_at(const Tensor& x, Axis axis, const Operand& offset, Dim length);
/// x with `update` written along an axis from `offset`. Assigned back, it touches only that slice.
Tensor slice_update(const Tensor& x, const Tensor& update, Axis axis, const Operand& offset);

}  // namespace weft
