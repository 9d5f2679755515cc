// "LLaMA: Open and Efficient Foundation Language Models", Touvron et al., 2023. Qwen2 adds biases,
// Gemma scales its embeddings and norms, and Phi-3 stores some matrices joined.

#include <weft/models/decoder.h>
#include <weft/random.h>

#include <cmath>

#include "attention.h"
#include "checkpoint.h"
#include "rotary.h"

namespace weft::models {
namespace {

using std::int64_t;

Decoder::Settings read_settings(const Checkpoint& from) {
  const Config& config = from.config;
  config["use_bidirectional_attention"].require("false");
  const bool is_gemma = from.type == "gemma";
  // The first Gemmas say "gelu", and mean its approximation.
  const bool is_misnamed = is_gemma && config["hidden_act"].text("gelu") == "gelu";
  return {.width = config["hidden_size"].size(),
          .heads = config["num_attention_heads"].size(),
          .activation = is_misnamed
                            ? activation_named(config["hidden_activation"], "gelu_pytorch_tanh")
                            : activation_named(config["hidden_act"], "silu"),
          .eps = config["rms_norm_eps"].positive(from.type == "phi3" ? 1e-5 : 1e-6),
          .attention_dropout = config["attention_dropout"].number(0),
          .residual_dropout = config["resid_pdrop"].number(0),
          .is_gemma = is_gemma};
}

AttentionSizes read_sizes(const Checkpoint& from, const Decoder::Settings& settings) {
  const Config& config = from.config;
  const bool has_window = from.type == "phi3" || config["use_sliding_window"].flag(false);
  return {.layers = config["num_hidden_layers"].size(),
          .key_heads = config.has("num_key_value_heads")
                           ? head_count(config["num_key_value_heads"], settings.heads)
                           : settings.heads,
          .head_size =
              config["head_dim"].size(settings.is_gemma ? 256 : settings.width / settings.heads),
          .positions = config["max_position_embeddings"].size(2048),
          .window = has_window && config.has("sliding_window")
                        ? std::optional(config["sliding_window"].size())
                        : std::nullopt};
}

/// Whether this layer keeps to the window, if the model has one.
bool slides(const Checkpoint& from, int64_t layer) {
  if (from.type != "qwen2") return true;
  const std::vector<Config> kinds = from.config["layer_types"].list();
  if (layer >= std::ssize(kinds)) return layer >= from.config["max_window_layers"].index(28);
  if (kinds[layer].text() == "sliding_attention") return true;
  kinds[layer].require("\"full_attention\"");
  return false;
}

Decoder::Attention read_attention(Checkpoint& from, const std::string& at,
                                  const Decoder::Settings& settings, const AttentionSizes& sizes) {
  const int64_t width = settings.width, all = settings.heads * sizes.head_size,
                shared = sizes.key_heads * sizes.head_size;
  from.split_if_present(at + "qkv_proj", width,
                        {{at + "q_proj", all}, {at + "k_proj", shared}, {at + "v_proj", shared}});
  const bool is_qwen = from.type == "qwen2", bias = from.config["attention_bias"].flag(false);
  return {from.dense(at + "q_proj", width, all, bias || is_qwen),
          from.dense(at + "k_proj", width, shared, bias || is_qwen),
          from.dense(at + "v_proj", width, shared, bias || is_qwen),
          from.dense(at + "o_proj", all, width, bias && !is_qwen)};
}

Decoder::Mlp read_mlp(Checkpoint& from, const std::string& at, int64_t width) {
  const int64_t inner = from.config["intermediate_size"].size();
  from.split_if_present(at + "gate_up_proj", width,
                        {{at + "gate_proj", inner}, {at + "up_proj", inner}});
  const bool bias = from.config["mlp_bias"].flag(false);
  return {from.dense(at + "gate_proj", width, inner, bias),
          from.dense(at + "up_proj", width, inner, bias),
          from.dense(at + "down_proj", inner, width, bias)};
}

std::vector<Decoder::Layer> read_layers(Checkpoint& from, const Decoder::Settings& settings,
                                        const AttentionSizes& sizes) {
  std::vector<Decoder::Layer> layers;
  for (int64_t i = 0; i < sizes.layers; ++i) {
    const std::string at = fmt::format("layers.{}.", i);
    layers.push_back({{from.variable(at + "input_layernorm.weight", {settings.width})},
                      read_attention(from, at + "self_attn.", settings, sizes),
                      {from.variable(at + "post_attention_layernorm.weight", {settings.width})},
                      read_mlp(from, at + "mlp.", settings.width)});
    if (slides(from, i)) layers.back().self_attn.window = sizes.window;
  }
  return layers;
}

}  // namespace

// The embeddings come last, since converting them takes the most room.
Decoder::Decoder(Checkpoint& checkpoint)
    : settings(read_settings(checkpoint)),
      sizes(read_sizes(checkpoint, settings)),
      layers(read_layers(checkpoint, settings, sizes)),
      lm_head(checkpoint.language_head("embed_tokens", settings.width, settings.is_gemma)),
      embed_tokens(
          checkpoint.table("embed_tokens", checkpoint.config["vocab_size"].size(), settings.width)),
      norm{checkpoint.variable("norm.weight", {settings.width})} {
  read_rotary(checkpoint.config, settings, sizes);
  checkpoint.finish({"rotary_emb.inv_freq"});
}

Tensor Decoder::states(const Tensor& ids, const Pass& pass) const {
  const Rotation rotate(settings, positions_of(ids, pass));
  const auto drop = [&](const Tensor& x) {
    return dropout(x, settings.residual_dropout, pass.mode);
  };
  const auto normalize = [&](const Tensor& x, const RmsNorm& by) {
    const Tensor weight = settings.is_gemma ? by.weight + 1 : by.weight.value();
    return rms_norm(x, {settings.width}, {.weight = weight, .eps = settings.eps});
  };
  const auto attend = [&](const Tensor& x, const Attention& by, std::size_t layer) {
    const Tensor q = rotate(split_heads(by.q_proj(x), settings.heads));
    const Tensor k = rotate(split_heads(by.k_proj(x), sizes.key_heads));
    const Tensor v = split_heads(by.v_proj(x), sizes.key_heads);
    return by.o_proj(
        join_heads(attend_to_past(q, k, v, pass, {layer, settings.attention_dropout, by.window})));
  };
  const auto feed_forward = [&](const Tensor& x, const Mlp& by) {
    return by.down_proj(settings.activation(by.gate_proj(x)) * by.up_proj(x));
  };

  Tensor x = embed_tokens.rows(ids);
  if (settings.is_gemma) x = x * std::sqrt(settings.width);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    x = x + drop(attend(normalize(x, layers[i].input_layernorm), layers[i].self_attn, i));
    x = x + drop(feed_forward(normalize(x, layers[i].post_attention_layernorm), layers[i].mlp));
  }
  return normalize(x, norm);
}

Tensor Decoder::logits(const Tensor& states) const {
  return (lm_head ? *lm_head : embed_tokens)(states);
}

}  // namespace weft::models
