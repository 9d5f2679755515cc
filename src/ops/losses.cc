#include <limits>

#include "ops/fused.h"
#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {
namespace {

using ir::Fused;

Tensor reduced(const Tensor& losses, Reduction reduction) {
  return reduction == Reduction::mean  ? mean(losses)
         : reduction == Reduction::sum ? sum(losses)
                                       : losses;
}

/// `loss_of(x, target)` for operands of one shape, reduced and rounded once.
template <class Loss>
Tensor elementwise_loss(const Tensor& x, const Tensor& target, Reduction reduction,
                        const Loss& loss_of) {
  ops::require_floating(x);
  if (x.shape() != target.shape())
    fail("loss", "the input {} and the target {} differ in shape", x.shape(), target.shape());
  const DType dtype = ops::promote_dtypes(x.dtype(), target.dtype()),
              wide = ops::accumulation_dtype(dtype);
  return cast(reduced(loss_of(cast(x, wide), cast(target, wide)), reduction), dtype);
}

/// weight * value, where a weight of 0 hides even an infinite value.
Tensor weighted(const Tensor& weight, const Tensor& value) {
  return weight * where((weight == 0) & isinf(value), 0, value);
}

/// A row that is all -inf stays so, with no gradient, where `log_softmax` would give NaN for both.
Tensor masked_log_softmax(const Tensor& logits) {
  constexpr double kMasked = -std::numeric_limits<double>::infinity();
  const Tensor is_empty = all(logits == kMasked, -1, ops::kKeepDims);
  return where(is_empty, kMasked, log_softmax(where(is_empty, 0, logits)));
}

Tensor used_labels(const Tensor& labels, const Dim& classes, std::int64_t ignore_index) {
  return ops::checked_indices("label", where(labels == ignore_index, 0, labels), classes);
}

/// [batch, classes], true at each row's label.
Tensor label_mask(const Fused& op, const Tensor& logits, const Tensor& labels) {
  const Blame blame("cross_entropy");
  const Dim& classes = logits.shape()[1];
  return unsqueeze(used_labels(labels, classes, op.ignore_index), 1) == arange(classes);
}

Tensor expand_cross_entropy(const Fused& op, ops::Inputs in) {
  const Tensor picked = sum(where(label_mask(op, in[0], in[1]), log_softmax(in[0]), 0), 1);
  return where(in[1] == op.ignore_index, 0, -picked);
}

Tensor expand_cross_entropy_grad(const Fused& op, ops::Inputs in) {
  const Tensor excess = softmax(in[0]) - cast(label_mask(op, in[0], in[1]), in[0].dtype());
  // The gradient is masked first as well: it is infinite when every row is ignored.
  const Tensor ignored = unsqueeze(in[1] == op.ignore_index, 1);
  return where(ignored, 0, excess * where(ignored, 0, unsqueeze(in[2], 1)));
}

/// The logits' shape without the classes.
Shape entries_of(const Tensor& logits) {
  if (logits.rank() < 2 || logits.shape()[1] == 0)
    fail("loss", "the logits {} are not [batch, classes, ...]", logits.shape());
  return Shape{logits.shape()[0]} + subshape(logits.shape(), 2, logits.rank());
}

Tensor labels_for(const Tensor& logits, const Tensor& labels) {
  if (labels.shape() != entries_of(logits))
    fail("loss", "the logits {} and labels {} are not [batch, classes, ...] and [batch, ...]",
         logits.shape(), labels.shape());
  return ops::to_indices(labels);
}

/// [entries, classes].
Tensor as_rows(const Tensor& x) { return flatten(ops::merge_last(x, {1}), 0, -2); }

/// Each row's loss, and what it counts for in the mean.
struct RowLosses {
  Tensor losses, counts;
};

RowLosses against_probabilities(const Tensor& rows, const Tensor& probabilities,
                                const Tensor& weight, double smoothing) {
  Tensor shares = probabilities;
  if (smoothing > 0)
    shares = shares * (1 - smoothing) + smoothing / ops::count_of({rows.shape()[1]}, rows.dtype());
  if (weight.defined()) shares = shares * weight;
  return {-sum(weighted(shares, log_softmax(rows)), 1), ones({rows.shape()[0]}, rows.dtype())};
}

RowLosses against_labels(const Tensor& rows, const Tensor& labels, const Tensor& weight,
                         const CrossEntropyOptions& options) {
  const Fused op{.kind = Fused::cross_entropy,
                 .expand = expand_cross_entropy,
                 .shape = labels.shape(),
                 .ignore_index = options.ignore_index};
  const Tensor used = labels != options.ignore_index;
  RowLosses result{ir::emit(op, {rows, labels}), cast(used, rows.dtype())};
  if (weight.defined()) {
    result.counts =
        where(used, take(weight, used_labels(labels, rows.shape()[1], options.ignore_index)), 0);
    result.losses = weighted(result.counts, result.losses);
  }
  if (options.label_smoothing > 0) {
    const Tensor spread =
        against_probabilities(rows, zeros_like(rows), weight, options.label_smoothing).losses;
    result.losses = result.losses * (1 - options.label_smoothing) + where(used, spread, 0);
  }
  return result;
}

}  // namespace

Fused ops::cross_entropy_grad_op(const Shape& shape, std::int64_t ignore_index) {
  return {.kind = Fused::cross_entropy_grad,
          .expand = expand_cross_entropy_grad,
          .shape = shape,
          .ignore_index = ignore_index};
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                     const CrossEntropyOptions& options) {
  const Blame op("cross_entropy");
  ops::require_floating(logits);
  const Shape entries = entries_of(logits);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
    op.fail("label_smoothing must be from 0 to 1, but is {}", options.label_smoothing);
  if (options.weight.defined() && options.weight.shape() != Shape{logits.shape()[1]})
    op.fail("the weight {} does not fit the logits {}", options.weight.shape(), logits.shape());
  const bool soft = is_floating(target.dtype());
  if (soft && target.shape() != logits.shape())
    op.fail("the target {} is neither integer labels nor probabilities for the logits {}",
            target.type(), logits.shape());

  return ops::rounded_once(logits, [&](const Tensor& x) {
    const Tensor weight = options.weight.defined() ? cast(options.weight, x.dtype()) : Tensor();
    const auto [losses, counts] =
        soft ? against_probabilities(as_rows(x), as_rows(cast(target, x.dtype())), weight,
                                     options.label_smoothing)
             : against_labels(as_rows(x), flatten(labels_for(x, target)), weight, options);
    return options.reduction == Reduction::mean
               ? sum(losses) / sum(counts)
               : reduced(reshape(losses, entries), options.reduction);
  });
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options) {
  const Blame op("binary_cross_entropy_with_logits");
  return elementwise_loss(logits, target, options.reduction, [&](const Tensor& x, const Tensor& p) {
    const auto fitted = [&](const Tensor& weight) {
      return broadcast_to(cast(weight, x.dtype()), x.shape());
    };
    // One test decides both sides of the kink at 0, so that their gradients add up there.
    const Tensor negative = x < 0;
    const Tensor tail = log1p(exp(where(negative, x, -x)));
    const Tensor positives = options.pos_weight.defined() ? p * fitted(options.pos_weight) : p,
                 negatives = 1 - p;
    const Tensor losses =
        weighted(where(negative, -positives, negatives), x) + (positives + negatives) * tail;
    return options.weight.defined() ? losses * fitted(options.weight) : losses;
  });
}

Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  const Blame op("mse_loss");
  return elementwise_loss(x, target, options.reduction,
                          [](const Tensor& a, const Tensor& b) { return square(a - b); });
}

Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  const Blame op("l1_loss");
  return elementwise_loss(x, target, options.reduction,
                          [](const Tensor& a, const Tensor& b) { return abs(a - b); });
}

Tensor huber_loss(const Tensor& x, const Tensor& target, const HuberOptions& options) {
  const Blame op("huber_loss");
  if (!(options.delta > 0)) op.fail("delta must be positive, but is {}", options.delta);
  return elementwise_loss(x, target, options.reduction, [&](const Tensor& a, const Tensor& b) {
    const Tensor error = a - b, slope = clamp(error, -options.delta, options.delta);
    return slope * (error - slope * 0.5);
  });
}

Tensor kl_div(const Tensor& x, const Tensor& target, const KlDivOptions& options) {
  const Blame op("kl_div");
  return elementwise_loss(x, target, options.reduction, [&](const Tensor& a, const Tensor& b) {
    return options.log_target ? weighted(exp(b), b - a) : weighted(b, log(where(b == 0, 1, b)) - a);
  });
}

Tensor categorical_log_prob(const Tensor& logits, const Tensor& classes) {
  const Blame op("categorical_log_prob");
  ops::require_floating(logits);
  if (logits.rank() == 0 || classes.shape() != subshape(logits.shape(), 0, logits.rank() - 1))
    op.fail("the logits {} and classes {} are not [..., classes] and [...]", logits.shape(),
            classes.shape());
  const Tensor chosen = unsqueeze(ops::checked_indices("class", classes, logits.shape()[-1]), -1);
  return squeeze(gather(masked_log_softmax(logits), -1, chosen), -1);
}

Tensor categorical_entropy(const Tensor& logits) {
  const Blame op("categorical_entropy");
  ops::require_floating(logits);
  return ops::rounded_once(logits, [](const Tensor& x) {
    const Tensor logs = masked_log_softmax(x);
    return -sum(weighted(exp(logs), logs), -1);
  });
}

Tensor accuracy(const Tensor& logits, const Tensor& labels) {
  const Blame op("accuracy");
  const Tensor targets = labels_for(logits, labels);
  return mean(argmax(logits, 1) == targets);
}

}  // namespace weft
