#if __has_include(<stb_image_resize.h>)
#include <stb_image_resize.h>
#else
#include <stb_image_resize2.h>
#endif
#include <weft/data/images.h>
#include <weft/io.h>
#include <weft/ops.h>

#include <algorithm>
#include <filesystem>

#include "core/error.h"

namespace weft::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWhere = "ImageFolder";

/// Those that are not hidden, by name.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries(fs::directory_iterator(folder, error), {});
  if (error) fail(kWhere, "cannot read the folder \"{}\": {}", folder.string(), error.message());
  std::erase_if(entries, [](const fs::path& path) {
    return path.filename().string().starts_with('.') || path.filename() == "__MACOSX";
  });
  std::ranges::sort(entries);
  return entries;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// A picture that cannot be read is an error, since passing over it would lose data unseen.
bool is_picture(const fs::path& path) {
  std::string ending = path.extension().string();
  std::ranges::transform(ending, ending.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const char* other :
       {".avif", ".bmp", ".gif", ".heic", ".pgm", ".ppm", ".tif", ".tiff", ".webp"}) {
    if (ending == other) fail(kWhere, "\"{}\" is not a PNG or JPEG; convert it", path.string());
  }
  return ending == ".png" || ending == ".jpg" || ending == ".jpeg" || ending == ".jfif";
}

void find_pictures(const fs::path& folder, int depth, std::vector<fs::path>& found) {
  constexpr int kDeepest = 32;
  if (depth > kDeepest)
    fail(kWhere, "\"{}\" is over {} folders deep; do links form a loop?", folder.string(),
         kDeepest);
  for (const fs::path& path : entries_of(folder)) {
    if (is_folder(path)) {
      find_pictures(path, depth + 1, found);
    } else if (is_picture(path)) {
      found.push_back(path);
    }
  }
}

/// Catmull and Rom's filter leaves a picture of the right size as it is.
bool resize_square(const std::uint8_t* from, int side, int row_bytes, int channels,
                   std::uint8_t* to, int size) {
#if __has_include(<stb_image_resize.h>)
  return stbir_resize_uint8_generic(from, side, side, row_bytes, to, size, size, 0, channels,
                                    STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                    STBIR_FILTER_CATMULLROM, STBIR_COLORSPACE_LINEAR, nullptr) != 0;
#else
  return stbir_resize(from, side, side, row_bytes, to, size, size, 0,
                      channels == 1 ? STBIR_1CHANNEL : STBIR_RGB, STBIR_TYPE_UINT8,
                      STBIR_EDGE_CLAMP, STBIR_FILTER_CATMULLROM) != nullptr;
#endif
}

/// Of u8 [height, width, channels].
Tensor middle_square(const Tensor& picture, int size) {
  const auto height = static_cast<int>(picture.size(0)), width = static_cast<int>(picture.size(1));
  const auto channels = static_cast<int>(picture.size(2));
  const int side = std::min(height, width);
  const std::uint8_t* const corner =
      picture.span<std::uint8_t>().data() +
      (((std::int64_t{height - side} / 2 * width) + ((width - side) / 2)) * channels);
  std::vector<std::uint8_t> pixels(static_cast<std::size_t>(size) * size * channels);
  if (!resize_square(corner, side, width * channels, channels, pixels.data(), size))
    fail(kWhere, "out of memory for a picture of {}", picture.shape());
  return tensor(std::move(pixels), {size, size, channels});
}

}  // namespace

ImageFolder::ImageFolder(const std::string& folder, const ImageFolderOptions& options)
    : options_(options) {
  constexpr std::int64_t kLargest = 16'384;
  if (options.size < 1 || options.size > kLargest ||
      (options.channels != 1 && options.channels != 3))
    fail(kWhere, "needs a size from 1 to {} and 1 or 3 channels, not {} and {}", kLargest,
         options.size, options.channels);
  for (const fs::path& path : entries_of(folder)) {
    if (!is_folder(path)) continue;
    std::vector<fs::path> pictures;
    find_pictures(path, 1, pictures);
    if (pictures.empty()) fail(kWhere, "the class \"{}\" has no PNG or JPEG file", path.string());
    for (const fs::path& picture : pictures)
      files_.push_back({picture.string(), std::ssize(classes_)});
    classes_.push_back(path.filename().string());
  }
  if (classes_.empty()) fail(kWhere, "\"{}\" needs a subfolder for each class", folder);
}

std::array<Tensor, 2> ImageFolder::get(std::int64_t index) const {
  if (index < 0 || index >= size()) fail(kWhere, "has {} pictures, and none at {}", size(), index);
  const File& file = files_[index];
  const Tensor square =
      middle_square(load_image(file.path, {options_.channels}), static_cast<int>(options_.size));
  return {permute(square, {2, 0, 1}) / 255.0, full({}, file.label)};
}

}  // namespace weft::data
