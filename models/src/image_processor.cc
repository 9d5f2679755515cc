#include <weft/models/image_processor.h>
#include <weft/ops.h>

#include <algorithm>

#include "config.h"
#include "resize.h"

namespace weft::models {
namespace {

using std::int64_t;

constexpr int64_t kLongestSide = 1 << 14;
constexpr int kPillowLinear = 2, kPillowCubic = 3;

/// ResNet's folders name ConvNeXt's processor.
bool is_convnext(const Config& config, const std::string& folder) {
  const Config kind = config[config.has("image_processor_type") ? "image_processor_type"
                                                                : "feature_extractor_type"];
  const std::string name = kind.text("");
  if (name.empty()) return Config(folder, "config.json")["model_type"].text() == "resnet";
  if (!name.starts_with("ConvNext") && !name.starts_with("ViT"))
    kind.refuse("the processors of ViT and ConvNext");
  return name.starts_with("ConvNext");
}

/// Older files give one number for all sides.
int64_t side_of(const Config& size, const char* key, int64_t fallback) {
  const int64_t side = size.is_object() ? size[key].size() : size.size(fallback);
  if (side > kLongestSide) size.refuse(fmt::format("up to {} pixels", kLongestSide));
  return side;
}

Tensor per_channel(const Config& setting) {
  std::vector<float> values;
  for (const Config& value : setting.list()) values.push_back(static_cast<float>(value.number()));
  return reshape(values.empty() ? tensor({0.5F}) : tensor(std::move(values)), {-1, 1, 1});
}

}  // namespace

ImageProcessor::ImageProcessor(const std::string& folder) {
  const Config config(folder, "preprocessor_config.json");
  config["do_center_crop"].require("false");
  config["do_pad"].require("false");
  const bool crops = is_convnext(config, folder);
  const int64_t filter = config["resample"].index(crops ? kPillowCubic : kPillowLinear);
  if (filter != kPillowLinear && filter != kPillowCubic)
    config["resample"].refuse("2 (bilinear) and 3 (bicubic)");
  is_cubic_ = filter == kPillowCubic;

  if (config["do_resize"].flag(true)) {
    constexpr int64_t kUncropped = 384;  // From this size on, ConvNeXt's squashes the picture too.
    const int64_t usual = crops ? kUncropped : 224;
    const int64_t height = side_of(config["size"], crops ? "shortest_edge" : "height", usual);
    size_ = {height, crops ? height : side_of(config["size"], "width", usual)};
    const double share = config["crop_pct"].positive(0.875);
    if (share < 0.01 || share > 1) config["crop_pct"].refuse("0.01 to 1");
    if (crops && height < kUncropped)
      shorter_side_ = static_cast<int64_t>(static_cast<double>(height) / share);
  }
  if (config["do_rescale"].flag(true)) scale_ = config["rescale_factor"].number(1.0 / 255);
  if (config["do_normalize"].flag(true)) {
    mean_ = per_channel(config["image_mean"]);
    spread_ = per_channel(config["image_std"]);
  }
}

Tensor ImageProcessor::resized(const Tensor& picture) const {
  if (!size_) return picture;
  const int64_t shorter = std::min(picture.size(0), picture.size(1));
  const auto resize = [&](const Tensor& x, int axis) {
    const int64_t kept = (*size_)[axis];
    const int64_t size = shorter_side_ ? *shorter_side_ * picture.size(axis) / shorter : kept;
    return resize_axis(x, axis, {size, kept, is_cubic_});
  };
  return resize(resize(picture, 1), 0);
}

Tensor ImageProcessor::operator()(const Tensor& picture) const {
  const int64_t channels = mean_.defined() ? mean_.size(0) : 1;
  if (picture.dtype() != DType::u8 || picture.rank() != 3 || picture.numel() == 0 ||
      (channels != 1 && picture.size(2) != channels))
    throw Error(fmt::format("ImageProcessor: takes a u8 picture [height, width, {}], not {}",
                            channels == 1 ? "channels" : std::to_string(channels),
                            to_string(picture.type())));
  const Tensor scaled = cast(permute(resized(picture), {2, 0, 1}), DType::f32) * scale_;
  return mean_.defined() ? (scaled - mean_) / spread_ : scaled;
}

}  // namespace weft::models
