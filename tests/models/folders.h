#pragma once

// Writes the folders of tiny models with random weights, as transformers lays them out.

#include <weft/models.h>
#include <weft/weft.h>

#include <string>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {

class WithModelFolder : public InScratchFolder {
 protected:
  static constexpr int kWidth = 32, kInner = 64, kVocabulary = 40;

  void add(const std::string& name, const Shape& shape, double mean = 0) {
    eval(weights[name] = normal(shape, {.mean = mean, .stddev = 0.2}));
  }
  void add_layer(const std::string& name, int in, int out, bool has_bias = true) {
    add(name + ".weight", {out, in});
    if (has_bias) add(name + ".bias", {out});
  }
  void add_norm(const std::string& name, int width = kWidth) {
    add(name + ".weight", {width}, 1);
    add(name + ".bias", {width});
  }

  /// Of settings with one name, the last counts.
  void write_model(const std::string& type, const std::string& settings = "") const {
    write("config.json", R"({"model_type": ")" + type + R"(", "vocab_size": 40, "hidden_size": 32,
        "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4)" +
                             (settings.empty() ? "" : ", " + settings) + "}");
    save_tensors(path("model.safetensors"), weights);
  }

  /// A token for each of `a` to `z` (0 to 25), a line break, é, and ChatML's two (28 and 29).
  void write_tokenizer() const {
    std::string tokens;
    for (int i = 0; i < 26; ++i)
      tokens += '"' + std::string(1, static_cast<char>('a' + i)) + "\": " + std::to_string(i) + ',';
    write("tokenizer.json", R"({"decoder": {"type": "Fuse"}, "added_tokens": [
        {"id": 28, "content": "<|im_start|>", "special": true, "normalized": false},
        {"id": 29, "content": "<|im_end|>", "special": true, "normalized": false}],
        "model": {"type": "BPE", "merges": [], "vocab": {)" +
                                tokens + R"("\n": 26, "é": 27}}})");
  }

  /// Some steps on one batch must lower its loss. The model must then save and load.
  template <class Net, class Loss>
  void expect_to_learn(const Net& net, Net untrained, const Loss& loss) {
    const double before = loss(net, nn::eval).template item<double>();
    optim::Adam adam(net, {.lr = 0.01});
    const auto step = compile([&] { return adam.minimize([&] { return loss(net, nn::train); }); });
    for (int i = 0; i < 40; ++i) step();
    const Tensor after = loss(net, nn::eval);
    EXPECT_LT(after.item<double>(), before / 2);
    save(path("tuned.safetensors"), net);
    load(path("tuned.safetensors"), untrained);
    EXPECT_TRUE(same_bits(loss(untrained, nn::eval), after));
  }

  TensorMap weights;
};

}  // namespace weft::test
