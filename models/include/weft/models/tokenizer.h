#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::models {

struct EncodeOptions {
  /// Adds what the model expects around a text, such as [CLS] and [SEP].
  bool add_special_tokens = true;
  /// Treats "<|im_end|>" and the like as ordinary text, so that a user's words stay words.
  bool splits_special_tokens = false;
  /// Cuts the end off the text until this many ids are left, special tokens included.
  std::optional<std::int64_t> max_length = std::nullopt;
};

struct DecodeOptions {
  bool skip_special_tokens = false;
};

/// Two texts as one input. `type_ids` says which text each id belongs to.
struct EncodedPair {
  std::vector<std::int64_t> ids, type_ids;
};

/// Turns UTF-8 text into a model's token ids, and back. Cheap to copy; any number of threads may
/// use it.
class Tokenizer {
 public:
  /// Reads a tokenizer.json, or a folder that has one.
  explicit Tokenizer(const std::string& path);

  std::vector<std::int64_t> encode(std::string_view text, const EncodeOptions& options = {}) const;
  /// `max_length` cuts the longer text first.
  EncodedPair encode_pair(std::string_view first, std::string_view second,
                          const EncodeOptions& options = {}) const;
  /// Bytes that make no character become U+FFFD. An id with no token gives no text, since a model
  /// may have more rows than its tokenizer has tokens.
  std::string decode(std::span<const std::int64_t> ids, const DecodeOptions& options = {}) const;

  /// Tokens are spelled as in the file: "Ġthe", "▁the", "##ing".
  std::optional<std::int64_t> id_of(std::string_view token) const;
  std::string token_of(std::int64_t id) const;
  /// One more than the highest id.
  std::int64_t size() const;

 private:
  friend class TextStream;
  struct Stages;
  std::shared_ptr<const Stages> stages_;
};

/// Decodes ids as they come, in constant time each. It returns only whole characters, and its
/// pieces joined are what `decode` gives for all the ids.
class TextStream {
 public:
  explicit TextStream(Tokenizer tokenizer, const DecodeOptions& options = {});

  std::string add(std::int64_t id);
  /// Returns what was held back, and starts a new text.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::string unfinished_character_;
  bool at_start_ = true;
};

}  // namespace weft::models
