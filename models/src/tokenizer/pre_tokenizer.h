#pragma once

#include "encoder.h"
#include "stage.h"

namespace weft::models::tokenizing {

/// An encoder that splits a piece into words, and hands each to the model.
Encoder pre_tokenized(const Config& settings, Encoder model);

}  // namespace weft::models::tokenizing
