#pragma once

#include <weft/models/cache.h>
#include <weft/models/layers.h>

namespace weft::models {

/// GPT-2. `LanguageModel` loads and runs it.
struct Gpt2 {
  struct Block {
    LayerNorm attention_norm;
    Dense query_key_value, attention_output;
    LayerNorm mlp_norm;
    Dense up, down;
    WEFT_FIELDS(attention_norm, query_key_value, attention_output, mlp_norm, up, down)
  };
  struct Settings {
    std::int64_t width;
    Activation activation;
    double eps, embedding_dropout, attention_dropout, residual_dropout;
  };

  explicit Gpt2(Checkpoint& checkpoint);
  /// From ids [batch, length] to [batch, length, width].
  Tensor states(const Tensor& ids, const Pass& pass) const;
  Tensor logits(const Tensor& states) const;

  Settings settings;
  AttentionSizes sizes;
  std::vector<Block> blocks;
  /// Absent if the embeddings serve for it.
  std::optional<Dense> lm_head;
  Dense token_embeddings;
  Variable position_embeddings;
  LayerNorm norm;
  WEFT_FIELDS(token_embeddings, position_embeddings, blocks, norm, lm_head)
};

}  // namespace weft::models
