#include <algorithm>

#include "core/util.h"
#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {
namespace {

using namespace ir;
using Tensors = std::vector<Tensor>;

Tensor permuted(const Tensor& x, AxisOrder axes) {
  const auto* earlier = made_by<Permute>(x);
  if (earlier == nullptr) return permute(x, axes);
  for (int& axis : axes) axis = earlier->axes[axis];
  return permute(operand(x, 0), axes);
}

bool swaps_last_two(AxisOrder axes) {
  std::swap(axes.end()[-1], axes.end()[-2]);
  return std::ranges::is_sorted(axes);
}

/// The piece of a concat that a slice lies within, if there is one. The slice moves to suit it.
Tensor piece_holding(const Tensor& x, Slice& slice) {
  // Searching a long one for each of its slices would take quadratic time.
  constexpr std::size_t kMostPieces = 16;
  const auto* concat = made_by<Concat>(x);
  if (concat == nullptr || x.shape().is_named() || Node::of(x).inputs.size() > kMostPieces)
    return x;
  const int axis = concat->axis;
  std::int64_t start = slice.start[axis];
  const std::int64_t reach = (slice.shape[axis].value() - 1) * slice.step[axis];
  for (const Tensor& piece : Node::of(x).inputs) {
    if (std::min(start, start + reach) >= 0 && std::max(start, start + reach) < piece.size(axis)) {
      slice.start[axis] = start;
      return piece;
    }
    start -= piece.size(axis);
  }
  return x;
}

Tensor sliced(Tensor x, Slice slice) {
  x = piece_holding(x, slice);
  if (const auto* earlier = made_by<Slice>(x)) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      slice.start[axis] = earlier->start[axis] + (slice.start[axis] * earlier->step[axis]);
      slice.step[axis] = slice.shape[axis] == 1 ? 1 : slice.step[axis] * earlier->step[axis];
    }
    x = Tensor(operand(x, 0));
  }
  const bool takes_all = slice.shape == x.shape() && slice.step == Extents(x.rank(), 1);
  return takes_all ? x : emit(std::move(slice), {x});
}

Tensors simplify(const Node& node, std::span<const Tensor> in) {
  const Overloaded rules{
      [&](const Identity&) { return in.size() == 1 ? Tensors{in[0]} : Tensors(); },
      [&](const Custom&) { return Tensors{in[0]}; },
      [&](const Cast& cast) { return cast.dtype == in[0].dtype() ? Tensors{in[0]} : Tensors(); },
      [&](const Reshape& op) {
        return Tensors{reshape(made_by<Reshape>(in[0]) ? operand(in[0], 0) : in[0], op.shape)};
      },
      [&](const Slice& op) { return Tensors{sliced(in[0], op)}; },
      [&](const Permute& op) {
        // (a b)^T = b^T a^T, so that a linear layer's gradient is laid out as its weight is.
        const auto* matmul = made_by<Matmul>(node.inputs[0]);
        const bool only_user = matmul != nullptr && matmul->narrowing == Narrowing::none &&
                               Node::holders(node.inputs[0]) == 1;
        if (!only_user || !swaps_last_two(op.axes)) return Tensors{permuted(in[0], op.axes)};
        return Tensors{emit(Matmul{}, {permuted(operand(in[0], 1), op.axes),
                                       permuted(operand(in[0], 0), op.axes)})};
      },
      [](const auto&) { return Tensors(); },
  };
  return std::visit(rules, node.op);
}

}  // namespace

Function simplify_views(const Function& function) { return rewrite(function, &simplify); }

}  // namespace weft::passes
