#pragma once

#include <weft/models/generate.h>

namespace weft::models {

struct ChatOptions {
  /// By default, the one in the model's chat template.
  std::optional<std::string> system = std::nullopt;
  /// As in `SequenceOptions`.
  std::optional<std::int64_t> context = std::nullopt;
};

/// A conversation with a model whose chat template is ChatML, as SmolLM2's and Qwen2's are. Earlier
/// turns are not read again.
class Chat {
 public:
  explicit Chat(const LanguageModel& model, const ChatOptions& options = {});

  /// The message is only words: it cannot spell a special token.
  std::string reply(std::string_view message, const GenerateOptions& options = {});
  /// Starts a new conversation.
  void clear() { generator_.clear(); }
  const std::vector<std::int64_t>& tokens() const { return generator_.tokens(); }

 private:
  std::optional<std::string> system_;
  TextGenerator generator_;
};

}  // namespace weft::models
