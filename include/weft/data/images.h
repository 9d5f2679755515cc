#pragma once

#include <weft/ops/images.h>
#include <weft/random.h>
#include <weft/tensor.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace weft::data {

struct LabelledImages {
  /// f32 [n, 1, 28, 28], from 0 to 1.
  Tensor images;
  /// i64 [n].
  Tensor labels;
};

struct Mnist {
  LabelledImages train, test;
};

/// Reads the four IDX files of MNIST, Fashion-MNIST or a set like them, gzipped or not.
Mnist load_mnist(const std::string& directory);

struct ImageFolderOptions {
  /// The middle square of each picture is resized to this many pixels a side.
  std::int64_t size = 224;
  /// 1 (grey) or 3 (RGB), whatever the files have.
  int channels = 3;
};

/// A dataset of the PNG and JPEG files under a folder, which has a subfolder for each class. Hidden
/// files and folders are passed over.
class ImageFolder {
 public:
  explicit ImageFolder(const std::string& folder, const ImageFolderOptions& options = {});

  /// The subfolders' names in order. A label is a position among them.
  const std::vector<std::string>& classes() const { return classes_; }
  std::int64_t size() const { return static_cast<std::int64_t>(files_.size()); }
  /// An f32 [channels, size, size] picture from 0 to 1, and its i64 label.
  std::array<Tensor, 2> get(std::int64_t index) const;

 private:
  struct File {
    std::string path;
    std::int64_t label;
  };

  ImageFolderOptions options_;
  std::vector<std::string> classes_;
  std::vector<File> files_;
};

// These take [batch, channels, height, width], and draw for each image. Inside a compiled step they
// are part of its plan.

struct CropOptions {
  /// Zeros are added on each side first.
  std::int64_t padding = 0;
  Generator* generator = nullptr;
};

/// A window of this size, from a random place.
Tensor random_crop(const Tensor& images, const PerAxis& size, const CropOptions& options = {});

struct FlipOptions {
  double p = 0.5;
  Generator* generator = nullptr;
};

/// Swaps left and right, with probability p.
Tensor random_flip(const Tensor& images, const FlipOptions& options = {});

}  // namespace weft::data
