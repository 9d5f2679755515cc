#pragma once

#include <weft/models/cache.h>
#include <weft/models/layers.h>

namespace weft::models {

/// The decoder of Llama, Qwen2, Gemma and Phi-3. `LanguageModel` loads and runs it.
struct Decoder {
  struct RmsNorm {
    Variable weight;
    WEFT_FIELDS(weight)
  };
  struct Attention {
    Dense q_proj, k_proj, v_proj, o_proj;
    std::optional<std::int64_t> window = std::nullopt;
    WEFT_FIELDS(q_proj, k_proj, v_proj, o_proj)
  };
  struct Mlp {
    Dense gate_proj, up_proj, down_proj;
    WEFT_FIELDS(gate_proj, up_proj, down_proj)
  };
  struct Layer {
    RmsNorm input_layernorm;
    Attention self_attn;
    RmsNorm post_attention_layernorm;
    Mlp mlp;
    WEFT_FIELDS(input_layernorm, self_attn, post_attention_layernorm, mlp)
  };
  struct Settings {
    std::int64_t width, heads;
    Activation activation;
    double eps, attention_dropout, residual_dropout;
    /// Gemma scales up its embeddings, and stores each norm's weight less 1.
    bool is_gemma;
    /// Radians for each position, for each pair of elements that turn, and the pairs' gain.
    std::vector<float> rotary_speeds = {};
    double rotary_gain = 1;
  };

  explicit Decoder(Checkpoint& checkpoint);
  /// From ids [batch, length] to [batch, length, width].
  Tensor states(const Tensor& ids, const Pass& pass) const;
  Tensor logits(const Tensor& states) const;

  Settings settings;
  AttentionSizes sizes;
  std::vector<Layer> layers;
  /// Absent if the embeddings serve for it.
  std::optional<Dense> lm_head;
  Dense embed_tokens;
  RmsNorm norm;
  WEFT_FIELDS(embed_tokens, layers, norm, lm_head)
};

}  // namespace weft::models
