#include <stb_image_write.h>
#include <weft/io.h>

#include "core/error.h"
#include "io/file.h"

namespace weft {
namespace {

// stb counts in `int`, and its buffers grow to a few times the image.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 29;

void append(void* context, void* data, int size) {
  auto& encoded = *static_cast<std::vector<std::byte>*>(context);
  const auto* bytes = static_cast<const std::byte*>(data);
  encoded.insert(encoded.end(), bytes, bytes + size);
}

}  // namespace

void save_png(const std::string& path, const Tensor& image) {
  const std::string where = io::locate("save_png", path);
  const bool is_image = image.rank() == 2 || (image.rank() == 3 && image.size(2) <= 4);
  if (!is_image || image.dtype() != DType::u8 || image.numel() == 0) {
    fail(where, "expected u8 pixels, [height, width] or [height, width, 1 to 4], not {}",
         image.type());
  }
  if (image.numel() > kMaxBytes) fail(where, "{} is over {} bytes", image.type(), kMaxBytes);

  const auto size = [&](int axis) {
    return axis < image.rank() ? static_cast<int>(image.size(axis)) : 1;
  };
  std::vector<std::byte> encoded;
  if (stbi_write_png_to_func(append, &encoded, size(1), size(0), size(2), image.bytes().data(),
                             size(1) * size(2)) == 0) {
    fail(where, "out of memory while encoding {}", image.type());
  }
  io::write_atomically(where, path, {encoded});
}

}  // namespace weft
