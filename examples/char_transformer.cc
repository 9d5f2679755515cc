// Trains a transformer to predict the next byte of a text, and then lets it write.
//
//     char_transformer TEXT_FILE [STEPS]

#include <weft/weft.h>

#include <cstdio>
#include <fstream>
#include <iterator>

#include "arguments.h"

using namespace weft;

namespace {

constexpr int kSymbols = 256, kWidth = 96, kContext = 64, kBatch = 16;

struct LanguageModel {
  LanguageModel() {
    const nn::TransformerOptions options{
        .feedforward = 4 * kWidth, .gelu = true, .norm_first = true, .rotary_base = 10'000};
    for (int i = 0; i < 2; ++i) blocks.emplace_back(kWidth, 4, options);
    nn::init::normal(embed.weight, 0, 0.05);
    head.weight = embed.weight.share();
  }

  /// From bytes [batch, length] to the logits of the byte after each.
  Tensor operator()(const Tensor& bytes, nn::Mode mode) const {
    Tensor x = embed(bytes);
    for (const auto& block : blocks) x = block(x, mode, {.causal = true});
    return head(final_norm(x));
  }

  nn::Embedding embed{kSymbols, kWidth};
  std::vector<nn::TransformerEncoderLayer> blocks;
  nn::LayerNorm final_norm{kWidth};
  nn::Linear head{kWidth, kSymbols};
  WEFT_FIELDS(embed, blocks, final_norm, head)
};

Tensor read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot read " + path);
  std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() < 1000) throw Error(path + " has fewer than 1000 bytes");
  return cast(tensor(std::move(bytes)), DType::i64);
}

/// The mean over `count` passages from random places.
Tensor loss_on(const LanguageModel& model, const Tensor& text, int count, nn::Mode mode) {
  const Tensor places = randint(0, text.size(0) - kContext, {count, 1}) + arange(kContext);
  const Tensor logits = model(take(text, places), mode);
  return cross_entropy(flatten(logits, 0, 1), flatten(take(text, places + 1)));
}

void train(LanguageModel& model, const Tensor& text, int steps) {
  const auto is_vector = [](const NamedVariable& v) { return v.variable.shape().rank() == 1; };
  optim::AdamW adamw(model, {.lr = 5e-3, .beta2 = 0.99, .weight_decay = 0.1},
                     {.schedule = optim::warm_up(steps / 10, optim::cosine_decay(steps)),
                      .max_grad_norm = 1,
                      .groups = {{.variables = is_vector, .weight_decay = 0}}});
  const auto step = compile([&](const Tensor& bytes) {
    return adamw.minimize([&] { return loss_on(model, bytes, kBatch, nn::train); });
  });
  for (int i = 0; i < steps; ++i) step(text);
}

/// What the model writes after kContext bytes.
std::string sample(const LanguageModel& model, Tensor context, int length) {
  constexpr double kTemperature = 0.6;
  const auto advance = compile([&](const Tensor& bytes) {
    const Tensor logits = select(model(unsqueeze(bytes, 0), nn::eval), 1, -1);
    return concat({slice(bytes, 0, 1), categorical(logits / kTemperature)});
  });
  std::string written;
  while (std::ssize(written) < length) {
    context = advance(context);
    written += static_cast<char>(context[-1].item<int>());
  }
  return written;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) throw Error("usage: char_transformer TEXT_FILE [STEPS]");
  const int steps = argc > 2 ? parse_count(argv[2]) : 600;
  const Tensor text = read_bytes(argv[1]);
  const std::int64_t cut = text.size(0) * 9 / 10;
  const Tensor seen = slice(text, 0, 0, cut), unseen = slice(text, 0, cut);

  LanguageModel model;
  const auto unseen_loss = [&] { return loss_on(model, unseen, 64, nn::eval).item<double>(); };
  std::printf("loss on unseen text before: %.2f nats a byte\n", unseen_loss());
  train(model, seen, steps);
  std::printf("loss on unseen text after: %.2f nats a byte\n", unseen_loss());
  std::printf("\n%s\n", sample(model, narrow(seen, 0, cut / 2, kContext), 300).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "char_transformer: %s\n", error.what());
  return 1;
}
