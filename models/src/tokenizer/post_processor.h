#pragma once

#include <weft/models/tokenizer.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stage.h"

namespace weft::models::tokenizing {

using Ids = std::vector<std::int64_t>;

/// Cuts one text or two to length, and puts special tokens around them.
class PostProcessor {
 public:
  /// A text, or else special tokens.
  struct Part {
    std::optional<int> text;
    Ids special_tokens;
    std::int64_t type_id;
  };
  using Template = std::vector<Part>;

  PostProcessor(const Config& settings, std::int64_t vocabulary_size);

  EncodedPair operator()(std::span<Ids> texts, const EncodeOptions& options) const;

 private:
  Template single_{{0, {}, 0}}, pair_{{0, {}, 0}, {1, {}, 1}};
};

}  // namespace weft::models::tokenizing
