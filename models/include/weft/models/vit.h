#pragma once

#include <weft/mode.h>
#include <weft/models/layers.h>

namespace weft::models {

/// The vision transformer. Images are [batch, channels, height, width], from an `ImageProcessor`.
struct Vit {
  struct Layer {
    LayerNorm attention_norm;
    Dense query, key, value, attention_output;
    LayerNorm mlp_norm;
    Dense up, down;
    WEFT_FIELDS(attention_norm, query, key, value, attention_output, mlp_norm, up, down)
  };
  struct Settings {
    std::int64_t width, heads, channels, image_size, patch_size;
    Activation activation;
    double eps, dropout, attention_dropout;
  };

  explicit Vit(const std::string& folder, const HeadOptions& options = {});
  /// Logits [batch, classes].
  Tensor operator()(const Tensor& images, nn::Mode mode) const;
  /// The class token's state and then each patch's: [batch, 1 + patches, width].
  Tensor states(const Tensor& images, nn::Mode mode) const;

  Settings settings;
  Head classifier;
  Variable patch_weight, patch_bias, class_token, position_embeddings;
  LayerNorm norm;
  std::vector<Layer> layers;
  WEFT_FIELDS(patch_weight, patch_bias, class_token, position_embeddings, layers, norm, classifier)

 private:
  Vit(Checkpoint&& checkpoint, const HeadOptions& options);
};

}  // namespace weft::models
