// "Sentence-BERT: Sentence Embeddings using Siamese BERT-Networks", Reimers and Gurevych, 2019.

#include <weft/models/sentences.h>
#include <weft/ops.h>

#include <algorithm>
#include <numeric>

#include "config.h"

namespace weft::models {
namespace {

bool pools_first_token(const Config& pooling) {
  for (const char* other :
       {"max_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken"})
    pooling[std::string("pooling_mode_") + other].require("false");
  const bool is_first = pooling["pooling_mode_cls_token"].flag(false);
  pooling["pooling_mode_mean_tokens"].require(is_first ? "false" : "true");
  const std::string mode = pooling["pooling_mode"].text(is_first ? "cls" : "mean");
  if (mode != "cls" && mode != "mean") pooling["pooling_mode"].refuse("cls and mean");
  return mode == "cls";
}

SentenceEncoder::Settings read_settings(const std::string& folder, std::int64_t positions) {
  const Config encoder = Config::if_present(folder, "sentence_bert_config.json");
  encoder["do_lower_case"].require("false");
  SentenceEncoder::Settings settings{
      .max_length = std::min(encoder["max_seq_length"].size(positions), positions)};
  for (const Config& module : Config::if_present(folder, "modules.json").list()) {
    const std::string type = module["type"].text();
    if (type.ends_with(".Pooling")) {
      settings.takes_first = pools_first_token({folder, module["path"].text() + "/config.json"});
    } else if (type.ends_with(".Normalize")) {
      settings.normalizes = true;
    } else if (!type.ends_with(".Transformer")) {
      module["type"].refuse("Transformer, Pooling and Normalize");
    }
  }
  return settings;
}

Tensor mean_over_tokens(const Tensor& states, const std::optional<Tensor>& mask) {
  if (!mask) return mean(states, 1);
  const Tensor counted = unsqueeze(cast(*mask != 0, states.dtype()), -1);
  return sum(states * counted, 1) / maximum(sum(counted, 1), 1);
}

}  // namespace

SentenceEncoder::SentenceEncoder(const std::string& folder)
    : bert(folder), tokenizer(folder), settings(read_settings(folder, bert.settings.positions)) {}

Tensor SentenceEncoder::operator()(const TokenBatch& tokens, nn::Mode mode) const {
  const Tensor states = bert(tokens, mode);
  const Tensor pooled =
      settings.takes_first ? select(states, 1, 0) : mean_over_tokens(states, tokens.mask);
  if (!settings.normalizes) return pooled;
  return pooled / maximum(sqrt(sum(square(pooled), 1, {.keepdims = true})), 1e-12);
}

Tensor SentenceEncoder::encode(const std::vector<std::string>& texts) const {
  constexpr std::size_t kBatch = 32;
  if (texts.empty()) return zeros({0, bert.settings.width});
  // Texts of about one length go together, so that little is padding.
  std::vector<std::int64_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t i) { return texts[i].size(); });
  std::vector<Tensor> parts;
  for (std::size_t first = 0; first < texts.size(); first += kBatch) {
    std::vector<std::string> batch;
    for (std::size_t i = first; i < std::min(first + kBatch, texts.size()); ++i)
      batch.push_back(texts[order[i]]);
    const TokenBatch tokens = encode_batch(tokenizer, batch, {.max_length = settings.max_length});
    eval(parts.emplace_back((*this)(tokens, nn::eval)));
  }
  return take(concat(parts), argsort(tensor(std::move(order))));
}

}  // namespace weft::models
