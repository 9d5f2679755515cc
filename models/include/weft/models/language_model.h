#pragma once

#include <weft/models/decoder.h>
#include <weft/models/gpt2.h>

#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace weft::models {

struct LanguageModelOptions {
  /// To fine-tune, take f32.
  Weights weights = Weights::stored;
};

/// Predicts the next token, with whichever network the folder's config.json names. It is a module.
struct LanguageModel {
  explicit LanguageModel(const std::string& path, const LanguageModelOptions& options = {});

  /// From ids [batch, length] to logits [batch, length, vocabulary]. Any padding goes at the end.
  Tensor operator()(const Tensor& ids, nn::Mode mode) const;
  /// The two halves of that: up to the last norm, [batch, length, width], and from there on.
  Tensor states(const Tensor& ids, const Pass& pass) const;
  Tensor logits(const Tensor& states) const;
  const AttentionSizes& sizes() const;

  std::string folder;
  std::variant<Decoder, Gpt2> network;
  /// Generation stops at any of these.
  std::vector<std::int64_t> end_tokens;

  static constexpr bool kNamesItsVariables = true;
  std::tuple<std::vector<NamedVariable>> weft_fields() const;
};

}  // namespace weft::models
