#include "backends/gpu/disk_cache.h"

#include <zlib.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <sstream>

#include "core/error.h"
#include "core/os.h"

namespace weft::gpu {
namespace {

namespace fs = std::filesystem;

/// Each key may be in one of two files, which bounds the cache without any listing or locking.
constexpr std::size_t kFiles = 16384;
constexpr std::size_t kChecksumDigits = 8;

fs::path cache_folder() {
  if (const char* chosen = std::getenv("WEFT_CACHE_DIR")) return chosen;
  const fs::path caches = os::cache_folder();
  return caches.empty() ? caches : caches / "weft";
}

std::string checksum_of(std::string_view text) {
  return fmt::format("{:08x}",
                     crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

/// A file has the checksum of the rest, the key, a zero byte, and the value.
std::optional<std::string> read_value(const fs::path& file, const std::string& key) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string_view whole = contents.view(),
                         rest = whole.substr(std::min(kChecksumDigits, whole.size()));
  if (!rest.starts_with(key + '\0') || !whole.starts_with(checksum_of(rest))) return std::nullopt;
  return std::string(rest.substr(key.size() + 1));
}

void write_value(const fs::path& file, const std::string& key, const std::string& value) {
  const std::string rest = key + '\0' + value;
  const fs::path unfinished = fmt::format("{}.{:x}", file.string(), std::random_device()());
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  std::ofstream(unfinished, std::ios::binary) << checksum_of(rest) << rest;
  fs::rename(unfinished, file, ignored);
  fs::remove(unfinished, ignored);
}

}  // namespace

std::string cached_on_disk(const std::string& key, detail::FunctionRef<std::string()> make) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return make();
  const std::size_t hash = std::hash<std::string>()(key);
  const auto file = [&](std::size_t number) {
    return folder / fmt::format("{:04x}.kernel", number % kFiles);
  };
  const fs::path first = file(hash), second = file(hash / kFiles);
  for (const fs::path& candidate : {first, second}) {
    if (std::optional<std::string> value = read_value(candidate, key)) return *std::move(value);
  }
  std::string value = make();
  std::error_code ignored;
  write_value(fs::exists(first, ignored) ? second : first, key, value);
  return value;
}

}  // namespace weft::gpu
