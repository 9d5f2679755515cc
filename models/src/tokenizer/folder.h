#pragma once

#include <string>

#include "file.h"

namespace weft::models::tokenizing {

/// Makes the changes that transformers' AutoTokenizer makes to a folder's tokenizer.json.
void follow_configuration(const std::string& folder, File& file);

}  // namespace weft::models::tokenizing
