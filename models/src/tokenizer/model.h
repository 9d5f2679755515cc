#pragma once

// The models, which turn one word into ids. The vocabulary must outlive them.

#include "encoder.h"
#include "file.h"
#include "settings.h"

namespace weft::models::tokenizing {

Encoder byte_pair_model(const Settings& settings, const Vocabulary& vocabulary,
                        const MergeList& merges);
Encoder word_piece_model(const Settings& settings, const Vocabulary& vocabulary);

}  // namespace weft::models::tokenizing
