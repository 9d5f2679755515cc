// Reads PNG and JPEG files.

#include <stb_image.h>
#include <weft/ops/create.h>
#include <weft/ops/views.h>

#include <zlib.h>

#include <limits>

#include "core/error.h"
#include "io/formats.h"

namespace weft {
namespace {

constexpr std::int64_t kMostPixels = std::int64_t{1} << 28;
/// Neither format can pack pixels more tightly.
constexpr std::int64_t kMostPixelsPerByte = 8 * 1032;

/// 0 if the number lies past the end.
std::uint32_t number_at(std::string_view bytes, std::size_t at, std::size_t width,
                        bool big_endian) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < width && at + width <= bytes.size(); ++i)
    value = (value << 8) | static_cast<std::uint8_t>(bytes[at + (big_endian ? i : width - 1 - i)]);
  return value;
}

/// What a JPEG has before its compressed data.
struct JpegLayout {
  explicit JpegLayout(std::string_view file) {
    constexpr std::string_view kExif("Exif\0\0", 6);
    for (std::size_t at = 2; at + 4 < file.size() && file[at] == '\xFF' && file[at + 1] != '\xDA';
         data_start = at) {
      const std::string_view segment = file.substr(at + 4, number_at(file, at + 2, 2, true));
      if (file[at + 1] == '\xE1' && segment.starts_with(kExif)) exif = segment.substr(kExif.size());
      at += file[at + 1] == '\xFF' ? 1 : 2 + number_at(file, at + 2, 2, true);
    }
  }

  std::string_view exif;
  std::size_t data_start = 0;
};

/// Checks each chunk of a PNG, which the decoder does not, and returns any EXIF data.
std::string_view check_png(std::string_view where, std::string_view file) {
  constexpr std::size_t kSignature = 8, kField = 4;
  std::string_view exif;
  for (std::size_t at = kSignature; at + (3 * kField) <= file.size();) {
    const std::size_t length = number_at(file, at, kField, true);
    if (length > file.size() - at - (3 * kField)) fail(where, "the image is cut off or damaged");
    const std::string_view chunk = file.substr(at + kField, kField + length);
    at += (3 * kField) + length;
    if (crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) !=
        number_at(file, at - kField, kField, true))
      fail(where, "the image is damaged: a checksum is wrong");
    if (chunk.starts_with("eXIf")) exif = chunk.substr(kField);
    if (chunk.starts_with("IEND")) break;
  }
  return exif;
}

/// From 1 to 8, as TIFF numbers them.
std::uint32_t orientation_in(std::string_view exif) {
  constexpr std::uint32_t kOrientationTag = 0x112, kEntryBytes = 12;
  const auto read = [&](std::size_t at, std::size_t width) {
    return number_at(exif, at, width, exif.starts_with("MM"));
  };
  const std::size_t directory = read(4, 4);
  for (std::size_t i = 0; i < read(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + (i * kEntryBytes);
    if (read(entry, 2) == kOrientationTag) return read(entry + 8, 2);
  }
  return 1;
}

Tensor upright(Tensor image, std::uint32_t orientation) {
  if (orientation < 2 || orientation > 8) return image;
  if (orientation > 4) image = transpose(image, 0, 1);
  if (orientation % 4 == 2 || orientation % 4 == 3) image = flip(image, 1);
  return orientation % 4 == 3 || orientation % 4 == 0 ? flip(image, 0) : image;
}

Tensor decode(std::string_view where, std::string_view file, int channels) {
  if (file.size() > std::numeric_limits<int>::max()) fail(where, "the file is over 2 GB");
  const auto* data = reinterpret_cast<const stbi_uc*>(file.data());
  const int size = static_cast<int>(file.size());
  int width = 0, height = 0, stored = 0;
  if (stbi_info_from_memory(data, size, &width, &height, &stored) == 0)
    fail(where, "its header is damaged, or of a kind that cannot be read");
  const std::int64_t pixels = std::int64_t{width} * height;
  if (pixels > kMostPixels) fail(where, "{} x {} is over {} pixels", width, height, kMostPixels);
  if (pixels > size * kMostPixelsPerByte)
    fail(where, "cut off: {} bytes cannot hold {} x {} pixels", size, width, height);
  const std::unique_ptr<stbi_uc, void (*)(void*)> decoded(
      stbi_load_from_memory(data, size, &width, &height, &stored, channels), stbi_image_free);
  if (!decoded) fail(where, "the image is cut off or damaged ({})", stbi_failure_reason());
  return tensor(decoded.get(), {height, width, channels});
}

}  // namespace

Tensor load_image(const std::string& path, const ImageOptions& options) {
  const std::string where = io::locate("load_image", path);
  if (options.channels < 1 || options.channels > 4)
    fail(where, "channels must be from 1 to 4, but is {}", options.channels);
  const std::vector<std::byte> bytes = io::InputFile(where, path).read_rest();
  const std::string_view file = io::as_text(bytes);
  io::refuse_lookalikes(where, file);
  if (file.starts_with("\x89PNG")) {
    const std::string_view exif = check_png(where, file);
    return upright(decode(where, file, options.channels), orientation_in(exif));
  }
  if (!file.starts_with("\xFF\xD8")) fail(where, "not a PNG or JPEG file");
  const JpegLayout layout(file);
  // The decoder would make up the missing rows.
  if (file.find("\xFF\xD9", layout.data_start) == std::string_view::npos)
    fail(where, "the image is cut off");
  return upright(decode(where, file, options.channels), orientation_in(layout.exif));
}

}  // namespace weft
