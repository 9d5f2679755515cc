#pragma once

#include <filesystem>

#include "file.h"

namespace weft::models::tokenizing {

/// A folder's tokenizer.json, with the changes that transformers' AutoTokenizer makes to it.
File read_folder(const std::filesystem::path& folder);

}  // namespace weft::models::tokenizing
