#include <fmt/core.h>
#include <weft/error.h>
#include <weft/models/generate.h>

#include <algorithm>

namespace weft::models {

TextGenerator::TextGenerator(const LanguageModel& model, const SequenceOptions& options)
    : sequence_(model, options), end_tokens_(model.end_tokens), tokenizer_(model.folder) {}

std::string TextGenerator::generate(std::string_view prompt, const GenerateOptions& options) {
  std::vector<std::int64_t> earlier = tokens_;
  clear();
  try {
    return extend(prompt, options);
  } catch (...) {
    tokens_ = std::move(earlier);  // The next call reads them again.
    throw;
  }
}

std::string TextGenerator::extend(std::string_view text, const GenerateOptions& options) {
  return extend(tokenizer_.encode(text, {.add_special_tokens = tokens_.empty()}), options);
}

std::string TextGenerator::extend(std::span<const std::int64_t> ids,
                                  const GenerateOptions& options) {
  const std::size_t before = tokens_.size();
  const std::vector<std::int64_t> added(ids.begin(), ids.end());  // They may be `tokens()`.
  try {
    tokens_.insert(tokens_.end(), added.begin(), added.end());
    return write(options);
  } catch (...) {
    keep_first(before);
    throw;
  }
}

std::string TextGenerator::write(const GenerateOptions& options) {
  if (options.max_tokens < 0)
    throw Error(fmt::format("max_tokens must be 0 or more, not {}", options.max_tokens));
  if (tokens_.empty()) throw Error("the prompt is empty, so there is no token to go on from");
  Sampler sample({options.temperature, options.top_p, options.seed});
  TextStream stream = stream_after_tokens();
  std::string text;
  const auto emit = [&](const std::string& piece) {
    text += piece;
    if (options.on_text && !piece.empty()) options.on_text(piece);
  };
  for (std::int64_t count = 0; count < options.max_tokens; ++count) {
    if (options.should_stop && options.should_stop()) break;
    const std::int64_t token = sample(next_logits());
    if (std::ranges::count(end_tokens_, token) > 0) {
      emit(stream.finish());
      break;
    }
    tokens_.push_back(token);
    emit(stream.add(token));
  }
  return text;
}

TextStream TextGenerator::stream_after_tokens() const {
  TextStream stream(tokenizer_, {.skip_special_tokens = true});
  // Some tokenizers drop the space before a text's first word, and this is not the first.
  for (const std::int64_t id : tokenizer_.encode("a", {.add_special_tokens = false}))
    stream.add(id);
  // The last call may have ended within a character, of which it held back up to three bytes.
  for (const std::int64_t id : std::span(tokens_).last(std::min<std::size_t>(tokens_.size(), 3)))
    stream.add(id);
  return stream;
}

Tensor TextGenerator::next_logits() {
  // Logits are not kept, so the last token is read again if nothing has been added.
  sequence_.rewind(std::min(sequence_.length(), std::ssize(tokens_) - std::int64_t{1}));
  return sequence_.feed(std::span(tokens_).subspan(sequence_.length()));
}

void TextGenerator::keep_first(std::size_t count) {
  tokens_.resize(std::min(count, tokens_.size()));
  sequence_.rewind(std::min<std::int64_t>(sequence_.length(), std::ssize(tokens_)));
}

}  // namespace weft::models
