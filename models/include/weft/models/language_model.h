#pragma once

#include <weft/models/decoder.h>
#include <weft/models/gpt2.h>

#include <memory>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace weft {
namespace models {
class LanguageModel;
}
/// As for any module, but with `Weights::stored`, a matrix that the file has in f32 becomes f32.
void load(const std::string& path, models::LanguageModel& model);
}  // namespace weft

namespace weft::models {

using weft::load;

struct LanguageModelOptions {
  /// To fine-tune, take f32.
  Weights weights = Weights::stored;
};

/// Predicts the next token, with whichever network the folder's config.json names. It is a module.
class LanguageModel {
 public:
  explicit LanguageModel(const std::string& path, const LanguageModelOptions& options = {});
  LanguageModel(LanguageModel&&) = default;
  LanguageModel& operator=(LanguageModel&&) = default;
  LanguageModel& operator=(const LanguageModel&) = delete;

  /// A second handle to the same weights, which keeps them alive.
  LanguageModel share() const { return *this; }

  /// From ids [batch, length] to logits [batch, length, vocabulary]. Any padding goes at the end.
  Tensor operator()(const Tensor& ids, nn::Mode mode) const;
  /// The two halves of that: up to the last norm, [batch, length, width], and from there on.
  Tensor states(const Tensor& ids, const Pass& pass) const;
  Tensor logits(const Tensor& states) const;
  const AttentionSizes& sizes() const;
  std::variant<Decoder, Gpt2>& network() const;

  std::string folder;
  /// Generation stops at any of these.
  std::vector<std::int64_t> end_tokens;

  static constexpr bool kNamesItsVariables = true;
  std::tuple<std::vector<NamedVariable>> weft_fields() const;

 private:
  friend void weft::load(const std::string& path, LanguageModel& model);
  LanguageModel(const LanguageModel&) = default;

  std::shared_ptr<std::variant<Decoder, Gpt2>> network_;
  Weights weights_;
};

}  // namespace weft::models
