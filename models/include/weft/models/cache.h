#pragma once

#include <weft/mode.h>
#include <weft/module.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace weft::models {

/// What a language model's attention looks like from outside.
struct AttentionSizes {
  std::int64_t layers, key_heads, head_size;
  /// The longest sequence that the model can take.
  std::int64_t positions;
  /// If some layers look back only so many tokens, the current one included.
  std::optional<std::int64_t> window = std::nullopt;
};

/// One layer's keys and values for the tokens so far: [1, key heads, context, head size].
struct LayerCache {
  Variable keys, values;
  WEFT_FIELDS(keys, values)
};

/// How tokens go through a language model: by themselves, or after those in a cache.
struct Pass {
  nn::Mode mode;
  std::vector<LayerCache>* cache = nullptr;
  /// With a cache, an integer scalar: how many tokens came before.
  Tensor start = {};
};

}  // namespace weft::models
