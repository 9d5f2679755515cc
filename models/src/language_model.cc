#include <weft/models/language_model.h>

#include "attention.h"
#include "checkpoint.h"

namespace weft::models {
namespace {

std::variant<Decoder, Gpt2> read_network(const std::string& folder, Weights weights) {
  Checkpoint checkpoint(folder, {"llama", "qwen2", "gemma", "phi3", "gpt2"}, weights);
  if (checkpoint.type == "gpt2") return Gpt2(checkpoint);
  return Decoder(checkpoint);
}

std::vector<std::int64_t> read_end_tokens(const std::string& folder) {
  Config config = Config::if_present(folder, "generation_config.json");
  if (!config.has("eos_token_id")) config = Config(folder, "config.json");
  std::vector<std::int64_t> ids;
  for (const Config& id : config["eos_token_id"].list()) ids.push_back(id.index());
  return ids;
}

}  // namespace

LanguageModel::LanguageModel(const std::string& path, const LanguageModelOptions& options)
    : folder(path),
      network(read_network(path, options.weights)),
      end_tokens(read_end_tokens(path)) {}

Tensor LanguageModel::operator()(const Tensor& ids, nn::Mode mode) const {
  return logits(states(ids, {mode}));
}

Tensor LanguageModel::states(const Tensor& ids, const Pass& pass) const {
  check_ids(ids, sizes().positions);
  return std::visit([&](const auto& net) { return net.states(ids, pass); }, network);
}

Tensor LanguageModel::logits(const Tensor& states) const {
  return std::visit([&](const auto& net) { return net.logits(states); }, network);
}

const AttentionSizes& LanguageModel::sizes() const {
  return *std::visit([](const auto& net) { return &net.sizes; }, network);
}

std::tuple<std::vector<NamedVariable>> LanguageModel::weft_fields() const {
  return std::visit([](const auto& net) { return named_variables(net); }, network);
}

}  // namespace weft::models
