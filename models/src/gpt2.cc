// "Language Models are Unsupervised Multitask Learners", Radford et al., 2019.

#include <weft/models/gpt2.h>
#include <weft/random.h>

#include "attention.h"
#include "checkpoint.h"

namespace weft::models {
namespace {

using std::int64_t;

Gpt2::Settings read_settings(const Config& config) {
  config["scale_attn_weights"].require("true");
  config["scale_attn_by_inverse_layer_idx"].require("false");
  return {.width = config["n_embd"].size(),
          .activation = activation_named(config["activation_function"], "gelu_new"),
          .eps = config["layer_norm_epsilon"].positive(1e-5),
          .embedding_dropout = config["embd_pdrop"].number(0.1),
          .attention_dropout = config["attn_pdrop"].number(0.1),
          .residual_dropout = config["resid_pdrop"].number(0.1)};
}

AttentionSizes read_sizes(const Config& config, int64_t width) {
  const int64_t heads = head_count(config["n_head"], width);
  return {config["n_layer"].size(), heads, width / heads, config["n_positions"].size(1024)};
}

Gpt2::Block read_block(Checkpoint& from, const std::string& at, const Gpt2::Settings& settings) {
  const int64_t width = settings.width, inner = from.config["n_inner"].size(4 * width);
  // GPT-2 stores its matrices as [in, out].
  const auto dense = [&](const std::string& layer, int64_t in, int64_t out) {
    const Tensor bias = from.take(at + layer + ".bias", {out});
    return from.dense(transpose(from.take(at + layer + ".weight", {in, out})), bias);
  };
  return {from.layer_norm(at + "ln_1", width, settings.eps),
          dense("attn.c_attn", width, 3 * width),
          dense("attn.c_proj", width, width),
          from.layer_norm(at + "ln_2", width, settings.eps),
          dense("mlp.c_fc", width, inner),
          dense("mlp.c_proj", inner, width)};
}

std::vector<Gpt2::Block> read_blocks(Checkpoint& from, const Gpt2::Settings& settings,
                                     int64_t count) {
  std::vector<Gpt2::Block> blocks;
  for (int64_t i = 0; i < count; ++i)
    blocks.push_back(read_block(from, fmt::format("h.{}.", i), settings));
  return blocks;
}

}  // namespace

Gpt2::Gpt2(Checkpoint& checkpoint)
    : settings(read_settings(checkpoint.config)),
      sizes(read_sizes(checkpoint.config, settings.width)),
      blocks(read_blocks(checkpoint, settings, sizes.layers)),
      lm_head(checkpoint.language_head("wte", settings.width, true)),
      token_embeddings(
          checkpoint.table("wte", checkpoint.config["vocab_size"].size(), settings.width)),
      position_embeddings(checkpoint.variable("wpe.weight", {sizes.positions, settings.width})),
      norm(checkpoint.layer_norm("ln_f", settings.width, settings.eps)) {
  // Older checkpoints hold the causal mask.
  checkpoint.finish({".attn.bias", ".attn.masked_bias"});
}

Tensor Gpt2::states(const Tensor& ids, const Pass& pass) const {
  const auto drop = [&](const Tensor& x) {
    return dropout(x, settings.residual_dropout, pass.mode);
  };
  const auto attend = [&](const Tensor& x, std::size_t layer) {
    const std::vector<Tensor> qkv =
        chunk(split_heads(blocks[layer].query_key_value(x), 3 * sizes.key_heads), 3, 1);
    return blocks[layer].attention_output(join_heads(
        attend_to_past(qkv[0], qkv[1], qkv[2], pass, {layer, settings.attention_dropout})));
  };

  Tensor x = token_embeddings.rows(ids) + embedding(position_embeddings, positions_of(ids, pass));
  x = dropout(x, settings.embedding_dropout, pass.mode);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const Block& block = blocks[i];
    x = x + drop(attend(block.attention_norm(x), i));
    x = x + drop(block.down(settings.activation(block.up(block.mlp_norm(x)))));
  }
  return norm(x);
}

Tensor Gpt2::logits(const Tensor& states) const {
  return (lm_head ? *lm_head : token_embeddings)(states);
}

}  // namespace weft::models
