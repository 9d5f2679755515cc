#pragma once

// Sequences are [batch, length, width], as with PyTorch's batch_first. A bool mask says what may be
// seen, as in `attention`; in PyTorch's layers it says the opposite.

#include <weft/nn/layers.h>
#include <weft/nn/norms.h>
#include <weft/ops/products.h>

#include <optional>

namespace weft::nn {

struct MultiheadAttentionOptions {
  /// In training, of the attention's weights.
  double dropout = 0;
  bool bias = true;
  /// If given, such as 10000, queries and keys get rotary positions with this base.
  std::optional<double> rotary_base = std::nullopt;
};

struct MultiheadAttention {
  MultiheadAttention(std::int64_t width, std::int64_t head_count,
                     const MultiheadAttentionOptions& settings = {});
  /// A sequence attends to itself. A mask broadcasts to [batch, heads, queries, keys].
  Tensor operator()(const Tensor& x, Mode mode, const AttentionOptions& seen = {}) const;
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value, Mode mode,
                    const AttentionOptions& seen = {}) const;

  Variable in_proj_weight;
  std::optional<Variable> in_proj_bias;
  Linear out_proj;
  std::int64_t heads;
  MultiheadAttentionOptions options;
  WEFT_FIELDS(in_proj_weight, in_proj_bias, out_proj)
};

struct TransformerOptions {
  std::int64_t feedforward = 2048;
  double dropout = 0.1;
  /// Gelu in place of relu.
  bool gelu = false;
  double eps = 1e-5;
  /// Normalizes before each branch, as GPT does, and not after each sum.
  bool norm_first = false;
  bool bias = true;
  std::optional<double> rotary_base = std::nullopt;
};

/// A transformer's block: self-attention, and then two linear layers. With `{.causal = true}` it is
/// a language model's.
struct TransformerEncoderLayer {
  TransformerEncoderLayer(std::int64_t width, std::int64_t heads,
                          const TransformerOptions& settings = {});
  Tensor operator()(const Tensor& x, Mode mode, const AttentionOptions& seen = {}) const;

  MultiheadAttention self_attn;
  Linear linear1, linear2;
  LayerNorm norm1, norm2;
  TransformerOptions options;
  WEFT_FIELDS(self_attn, linear1, linear2, norm1, norm2)
};

}  // namespace weft::nn
