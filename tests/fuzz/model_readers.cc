#include <weft/models.h>
#include <weft/weft.h>

#include "fuzz/readers.h"
#include "models/tokenizer_files.h"

namespace weft::test {
namespace {

using namespace models;
using Files = std::vector<std::string>;

void use_tokenizer(std::string_view content, const std::string& folder) {
  const Tokenizer tokenizer(write_file(folder + "/tokenizer.json", content));
  const std::string text = "<s>Café, abc  11 中$ aaaa[SEP]\n<|end|>€ b a";
  const std::vector<std::int64_t> ids = tokenizer.encode(text);
  tokenizer.decode(ids);
  tokenizer.encode_pair(text, "", {.max_length = 8});
  TextStream stream(tokenizer);
  for (const std::int64_t id : ids) stream.add(id);
  stream.finish();
}

/// The weights of a decoder with one layer, 8 wide. The other networks get as far as asking for
/// theirs.
void write_weights(const std::string& folder) {
  TensorMap weights{{"embed_tokens.weight", ones({8, 8})},
                    {"lm_head.weight", ones({8, 8})},
                    {"norm.weight", ones({8})}};
  for (const std::string norm : {"input", "post_attention"})
    weights["layers.0." + norm + "_layernorm.weight"] = ones({8});
  for (const std::string layer : {"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o",
                                  "mlp.gate", "mlp.up", "mlp.down"})
    weights["layers.0." + layer + "_proj.weight"] = eye(8);
  save_tensors(folder + "/model.safetensors", weights);
}

Files make_configs(const std::string& folder) {
  write_weights(folder);
  const auto config = [](const std::string& type, const std::string& more) {
    return R"({"model_type": ")" + type +
           R"(", "vocab_size": 8, "hidden_size": 8, "intermediate_size": 8,
        "num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 4, "size": 4, "eos_token_id": [1], )" +
           more + "}";
  };
  return {
      config("llama",
             R"("max_position_embeddings": 64, "rope_scaling": {"rope_type": "llama3", "factor": 8,
              "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 16})"),
      config("phi3", R"("partial_rotary_factor": 0.5, "sliding_window": 3, "rope_theta": 100)"),
      config("gemma",
             R"("num_key_value_heads": 2, "hidden_act": "gelu", "tie_word_embeddings": false)"),
      config("gpt2", R"("n_embd": 8, "n_head": 2, "n_layer": 1, "n_positions": 8)"),
      config("bert", R"("max_position_embeddings": 8, "type_vocab_size": 2)"),
      config(
          "vit",
          R"("image_size": 4, "patch_size": 2, "do_resize": true, "resample": 3, "image_mean": [1, 2, 3])"),
      config("resnet",
             R"("depths": [1], "hidden_sizes": [8], "embedding_size": 8, "crop_pct": 0.875)")};
}

/// The content stands for each file of settings at once. It fails only if nothing takes it.
void use_config(std::string_view content, const std::string& folder) {
  for (const char* name : {"/config.json", "/generation_config.json", "/preprocessor_config.json"})
    write_file(folder + name, content);
  const std::vector<std::function<void()>> uses{
      [&] { eval(LanguageModel(folder)(tensor({{1, 2, 3}}), nn::eval)); },
      [&] { return Bert(folder); }, [&] { return Vit(folder); }, [&] { return ResNet(folder); },
      [&] { return ImageProcessor(folder); }};
  std::size_t failures = 0;
  for (const auto& use : uses) {
    try {
      use();
    } catch (const Error&) {
      if (++failures == uses.size()) throw;
    }
  }
}

}  // namespace

std::vector<Reader> model_readers() {
  return {{"tokenizer",
           [](const std::string&) { return Files{kByteLevel, kSentencePiece, kWordPiece}; },
           use_tokenizer},
          {"config", make_configs, use_config}};
}

}  // namespace weft::test
