#pragma once

#include <weft/models/decoder.h>

#include "config.h"

namespace weft::models {

/// Fills in the rotary settings, and lowers the model's positions to those that they hold for.
void read_rotary(const Config& config, Decoder::Settings& settings, AttentionSizes& sizes);

/// Turns queries and keys [batch, heads, length, size] by their positions. All layers share one.
class Rotation {
 public:
  Rotation(const Decoder::Settings& settings, const Tensor& positions);
  Tensor operator()(const Tensor& x) const;

 private:
  /// [length, 2, pairs].
  Tensor cosine_, signed_sine_;
};

}  // namespace weft::models
