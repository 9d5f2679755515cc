#include <weft/grad.h>
#include <weft/ops/learn.h>

#include "core/axes.h"
#include "core/error.h"
#include "ops/support.h"

namespace weft {
namespace {

using ir::Fused;
using Inputs = std::span<const Tensor>;

constexpr ReduceOptions kKeepDims{.keepdims = true};

Tensor widened(const Tensor& x) { return cast(x, ops::accumulation_dtype(x.dtype())); }

Tensor expand_softmax(const Fused& op, Inputs in) {
  const Tensor x = widened(in[0]);
  const Tensor shifted = x - stop_gradient(amax(x, op.axis, kKeepDims));
  const Tensor powers = exp(shifted);
  const Tensor total = sum(powers, op.axis, kKeepDims);
  return cast(op.kind == Fused::softmax ? powers / total : shifted - log(total), in[0].dtype());
}

Tensor fused_softmax(Fused::Kind kind, const Tensor& x, Axis axis) {
  Fused op{kind, expand_softmax, x.shape()};
  ops::require_floating(op.name(), x);
  op.axis = resolve_axis(op.name(), axis, x.shape());
  return ir::emit(std::move(op), {x});
}

/// [batch, classes], true at each row's label. Gathering the class numbers checks the labels.
Tensor label_mask(const Fused& op, const Tensor& logits, const Tensor& labels) {
  const Tensor classes = arange(logits.shape()[1]);
  const Tensor checked = ir::emit(ir::Gather{.axis = 0, .labels = true},
                                  {classes, where(labels == op.ignore_index, 0, labels)});
  return unsqueeze(checked, 1) == classes;
}

Tensor expand_cross_entropy(const Fused& op, Inputs in) {
  const Tensor picked = sum(where(label_mask(op, in[0], in[1]), log_softmax(in[0]), 0), 1);
  return where(in[1] == op.ignore_index, 0, -picked);
}

Tensor expand_cross_entropy_grad(const Fused& op, Inputs in) {
  const Tensor excess = softmax(in[0]) - cast(label_mask(op, in[0], in[1]), in[0].dtype());
  // The gradient is masked first as well: it is infinite when every row is ignored.
  const Tensor ignored = unsqueeze(in[1] == op.ignore_index, 1);
  return where(ignored, 0, excess * where(ignored, 0, unsqueeze(in[2], 1)));
}

Tensor checked_labels(std::string_view op, const Tensor& logits, const Tensor& labels) {
  if (logits.rank() != 2 || labels.shape() != Shape{logits.shape()[0]} || logits.shape()[1] == 0) {
    fail(op, "the logits {} and labels {} are not [batch, classes] and [batch]", logits.shape(),
         labels.shape());
  }
  return ops::to_indices(op, labels);
}

}  // namespace

Tensor softmax(const Tensor& x, Axis axis) { return fused_softmax(Fused::softmax, x, axis); }

Tensor log_softmax(const Tensor& x, Axis axis) {
  return fused_softmax(Fused::log_softmax, x, axis);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options) {
  ops::require_floating("cross_entropy", logits);
  const Tensor targets = checked_labels("cross_entropy", logits, labels);
  const Fused op{.kind = Fused::cross_entropy,
                 .expand = expand_cross_entropy,
                 .shape = labels.shape(),
                 .ignore_index = options.ignore_index};
  const Tensor losses = ir::emit(op, {widened(logits), targets});
  const Tensor counted = sum(cast(targets != options.ignore_index, losses.dtype()));
  return cast(sum(losses) / counted, logits.dtype());
}

Tensor accuracy(const Tensor& logits, const Tensor& labels) {
  const Tensor targets = checked_labels("accuracy", logits, labels);
  return mean(argmax(logits, 1) == targets);
}

Tensor ops::cross_entropy_grad(const Tensor& logits, const Tensor& labels,
                               const Tensor& row_gradients, std::int64_t ignore_index) {
  const Fused op{.kind = Fused::cross_entropy_grad,
                 .expand = expand_cross_entropy_grad,
                 .shape = logits.shape(),
                 .ignore_index = ignore_index};
  return ir::emit(op, {logits, labels, row_gradients});
}

Tensor stop_gradient(const Tensor& x) { return ir::emit(ir::Identity{true}, {x}); }

}  // namespace weft
