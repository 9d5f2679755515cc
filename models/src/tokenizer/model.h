#pragma once

// The models, which turn one word into ids. The vocabulary must outlive them.

#include "encoder.h"
#include "file.h"
#include "stage.h"

namespace weft::models::tokenizing {

Encoder byte_pair_model(const Config& settings, const Vocabulary& vocabulary,
                        const MergeList& merges);
Encoder word_piece_model(const Config& settings, const Vocabulary& vocabulary);

}  // namespace weft::models::tokenizing
