#pragma once

#include <weft/tensor.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace weft::models {

/// Prepares pictures as a model saw them in training, by its folder's preprocessor_config.json.
class ImageProcessor {
 public:
  explicit ImageProcessor(const std::string& folder);

  /// From u8 [height, width, channels], as `load_image` gives, to f32 [channels, height, width].
  Tensor operator()(const Tensor& picture) const;

 private:
  Tensor resized(const Tensor& picture) const;

  /// The height and width of the result, unless pictures keep theirs.
  std::optional<std::array<std::int64_t, 2>> size_;
  /// If given, a picture keeps its proportions, gets a shorter side this long, and is then cropped.
  std::optional<std::int64_t> shorter_side_;
  bool is_cubic_ = false;
  double scale_ = 1;
  Tensor mean_, spread_;
};

}  // namespace weft::models
