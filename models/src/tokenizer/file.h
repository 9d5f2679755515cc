#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "config.h"
#include "vocabulary.h"

namespace weft::models::tokenizing {

/// BPE's merges as the file spells them, by rank.
struct MergeList {
  std::string text;  ///< Left and right tokens, end to end.
  std::vector<std::uint32_t> sizes;
};

/// A tokenizer.json. Its two long tables are kept out of `json`, where they would take many times
/// the time and memory.
struct File {
  explicit File(const std::string& path);

  std::shared_ptr<nlohmann::json> json;
  Config settings;  ///< A view of `json`.
  std::vector<Config> added_tokens;
  Vocabulary vocabulary;
  MergeList merges;
};

}  // namespace weft::models::tokenizing
