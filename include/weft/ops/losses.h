#pragma once

// A loss does not broadcast its target. A label out of range is an error when the result is
// computed.

#include <weft/tensor.h>

#include <cstdint>

namespace weft {

enum class Reduction : std::uint8_t { mean, sum, none };

struct CrossEntropyOptions {
  /// One weight for each class. With labels, the mean divides by the weights that were used.
  Tensor weight = {};
  /// Entries with this label add nothing, and do not count in the mean.
  std::int64_t ignore_index = -100;
  double label_smoothing = 0;
  Reduction reduction = Reduction::mean;
};

/// For logits [batch, classes, ...], against integer labels [batch, ...] or floating probabilities.
Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                     const CrossEntropyOptions& options = {});

struct BinaryCrossEntropyOptions {
  /// Broadcasts to the logits, and multiplies each loss.
  Tensor weight = {};
  /// Broadcasts to the logits, and multiplies the positive part of each loss.
  Tensor pos_weight = {};
  Reduction reduction = Reduction::mean;
};

/// The cross-entropy of sigmoid(logits) against probabilities, without overflow.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options = {});

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// The squared error.
Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});
/// The absolute error.
Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});

struct HuberOptions {
  double delta = 1;
  Reduction reduction = Reduction::mean;
};

/// Half the squared error up to `delta`, and linear beyond.
Tensor huber_loss(const Tensor& x, const Tensor& target, const HuberOptions& options = {});

struct KlDivOptions {
  bool log_target = false;
  /// The mean is over all elements. Divide the sum by the batch for PyTorch's "batchmean".
  Reduction reduction = Reduction::mean;
};

/// target * (log(target) - x), for log-probabilities x. A target of 0 adds nothing.
Tensor kl_div(const Tensor& x, const Tensor& target, const KlDivOptions& options = {});

/// The log-probability of each class [...] under logits [..., classes], as `categorical` takes
/// them. A row that is all -inf gives -inf, and gets no gradient.
Tensor categorical_log_prob(const Tensor& logits, const Tensor& classes);
/// The entropy of each row of logits [..., classes]. A logit of -inf adds nothing to it or its
/// gradient, even if all of its row are.
Tensor categorical_entropy(const Tensor& logits);

/// The f32 share of labels [batch, ...] at which logits [batch, classes, ...] are largest.
Tensor accuracy(const Tensor& logits, const Tensor& labels);

}  // namespace weft
