#include "onnx/external_data.h"

#include <weft/ops/create.h>

#include <charconv>

#include "core/util.h"
#include "io/byte_count.h"
#include "io/formats.h"

namespace weft::onnx {
namespace {

/// Tied weights may share their bytes, but a small file must not fill the memory.
constexpr std::uint64_t kMostRereads = 8;

std::uint64_t setting(std::string_view where, const io::TensorProto& stored, const char* key,
                      std::uint64_t value) {
  if (!stored.external.contains(key)) return value;
  const std::string& text = stored.external.at(key);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0') fail(where, "its {} is \"{:.40}\"", key, text);
  return value;
}

}  // namespace

Tensor ExternalData::read(const io::TensorProto& stored) {
  const std::string tensor = fmt::format("{}: tensor \"{}\"", where_, stored.name);
  if (!stored.external.contains("location")) fail(tensor, "it names no file for its elements");
  const std::string& location = stored.external.at("location");
  const std::string path = io::file_beside(tensor, model_path_, location);
  const std::string where = fmt::format("{} in {}", tensor, location);
  const TensorType type = stored.type(where);
  const std::uint64_t bytes = io::byte_count(where, type);
  io::expect_bytes(where, type, setting(where, stored, "length", bytes));

  io::InputFile file(where, path);
  io::refuse_lfs_pointer(where, io::as_text(file.start()));
  file.seek(setting(where, stored, "offset", 0));
  const std::vector<std::byte> elements = file.read(bytes);
  bytes_read_[path] += bytes;
  if (bytes_read_[path] > kMostRereads * file.size())
    fail(where, "the model's tensors overlap, and take over {} times the file's size",
         kMostRereads);
  return from_bytes(elements, type.shape, type.dtype);
}

std::vector<std::string> ExternalData::files() const {
  return map_each(bytes_read_, [](const auto& entry) { return entry.first; });
}

}  // namespace weft::onnx
