#pragma once

// Pretrained models, from folders as Hugging Face keeps them. Link weft::models.

#include <weft/models/bert.h>
#include <weft/models/chat.h>
#include <weft/models/generate.h>
#include <weft/models/image_processor.h>
#include <weft/models/language_model.h>
#include <weft/models/resnet.h>
#include <weft/models/sentences.h>
#include <weft/models/tokenizer.h>
#include <weft/models/vit.h>
