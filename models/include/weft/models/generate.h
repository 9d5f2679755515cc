#pragma once

#include <weft/models/sampler.h>
#include <weft/models/sequence.h>
#include <weft/models/tokenizer.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::models {

struct GenerateOptions {
  /// It stops sooner at one of the model's end tokens.
  std::int64_t max_tokens = 256;
  /// As in `SamplerOptions`.
  double temperature = 0;
  double top_p = 1;
  std::optional<std::uint64_t> seed = std::nullopt;
  /// Gets the text as it is made, in whole characters.
  std::function<void(std::string_view)> on_text = nullptr;
  /// Is asked before each token, and can end the call early. The text so far is kept.
  std::function<bool()> should_stop = nullptr;
};

/// Writes text with a model, whose weights it shares, and with the tokenizer in that model's
/// folder. Each call returns only the new text. One that throws, as when the context is full, adds
/// nothing.
class TextGenerator {
 public:
  explicit TextGenerator(const LanguageModel& model, const SequenceOptions& options = {});

  /// Starts a new text.
  std::string generate(std::string_view prompt, const GenerateOptions& options = {});
  /// Adds to the text so far, which is not read again, and writes on.
  std::string extend(std::string_view text, const GenerateOptions& options = {});
  std::string extend(std::span<const std::int64_t> ids, const GenerateOptions& options = {});
  void clear() { keep_first(0); }

  /// The text so far, prompts included and end tokens left out.
  const std::vector<std::int64_t>& tokens() const { return tokens_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  std::string write(const GenerateOptions& options);
  TextStream stream_after_tokens() const;
  Tensor next_logits();
  void keep_first(std::size_t count);

  Sequence sequence_;
  std::vector<std::int64_t> end_tokens_;
  Tokenizer tokenizer_;
  std::vector<std::int64_t> tokens_;
};

}  // namespace weft::models
