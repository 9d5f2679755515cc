#pragma once

#include <weft/tensor.h>

#include <cstdint>

namespace weft {

/// exp(x), scaled to sum to 1 along an axis.
Tensor softmax(const Tensor& x, Axis axis = -1);
/// The logarithm of `softmax`, without its underflow.
Tensor log_softmax(const Tensor& x, Axis axis = -1);

struct CrossEntropyOptions {
  /// Rows with this label add nothing, and do not count in the mean.
  std::int64_t ignore_index = -100;
};

/// The mean of -log_softmax(logits) at the labels, for logits [batch, classes] and integer labels
/// [batch]. A label out of range is an error when the result is computed.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options = {});
/// The f32 share of rows of logits [batch, classes] whose largest entry is at the label.
Tensor accuracy(const Tensor& logits, const Tensor& labels);

}  // namespace weft
