#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "vocabulary.h"

namespace weft::models::tokenizing {

/// BPE's merges as the file spells them, by rank.
struct MergeList {
  std::string text;  ///< Left and right tokens, end to end.
  std::vector<std::uint32_t> sizes;
};

/// A JSON file. A tokenizer's two long tables are kept out of `settings`, where they would take
/// many times the time and memory.
struct File {
  std::shared_ptr<nlohmann::json> settings;
  Vocabulary vocabulary;
  MergeList merges;
};

File read_file(const std::filesystem::path& path);

}  // namespace weft::models::tokenizing
