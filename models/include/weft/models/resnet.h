#pragma once

#include <weft/models/layers.h>
#include <weft/nn/norms.h>

namespace weft::models {

/// ResNet. Images are [batch, channels, height, width], from an `ImageProcessor`.
struct ResNet {
  /// A convolution and its batch norm.
  struct Conv {
    Tensor operator()(const Tensor& x, nn::Mode mode) const;

    Variable weight;
    nn::BatchNorm norm;
    std::int64_t stride;
    WEFT_FIELDS(weight, norm)
  };
  struct Block {
    Tensor operator()(const Tensor& x, nn::Mode mode) const;

    std::vector<Conv> path;
    /// Where the shape changes.
    std::optional<Conv> shortcut;
    WEFT_FIELDS(path, shortcut)
  };

  explicit ResNet(const std::string& folder, const HeadOptions& options = {});
  /// Logits [batch, classes].
  Tensor operator()(const Tensor& images, nn::Mode mode) const;
  /// The last stage's channels, averaged over the image: [batch, channels].
  Tensor features(const Tensor& images, nn::Mode mode) const;

  Conv stem;
  std::vector<std::vector<Block>> stages;
  Head classifier;
  WEFT_FIELDS(stem, stages, classifier)

 private:
  ResNet(Checkpoint&& checkpoint, const HeadOptions& options);
};

}  // namespace weft::models
