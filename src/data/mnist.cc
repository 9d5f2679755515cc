#include <weft/data.h>
#include <weft/io.h>
#include <weft/ops/elementwise.h>
#include <weft/ops/views.h>

#include <filesystem>
#include <system_error>

#include "core/error.h"

namespace weft::data {
namespace {

constexpr std::string_view kWhere = "load_mnist";
constexpr std::int64_t kSide = 28;

/// Some archives unpack "train-images-idx3-ubyte.gz" as "train-images.idx3-ubyte".
std::string find_file(const std::filesystem::path& directory, const std::string& stem, int rank) {
  const auto spelled = [&](char separator, std::string_view suffix) {
    return (directory / fmt::format("{}{}idx{}-ubyte{}", stem, separator, rank, suffix)).string();
  };
  for (const char separator : {'-', '.'}) {
    for (const std::string_view suffix : {"", ".gz"}) {
      std::string path = spelled(separator, suffix);
      std::error_code ignored;
      if (std::filesystem::is_regular_file(path, ignored)) return path;
    }
  }
  fail(kWhere, "cannot find {}, with or without .gz", spelled('-', ""));
}

LabelledImages load_split(const std::string& directory, const std::string& split) {
  const std::string images_path = find_file(directory, split + "-images", 3);
  const std::string labels_path = find_file(directory, split + "-labels", 1);
  const Tensor images = load_idx(images_path);
  const Tensor labels = load_idx(labels_path);

  if (images.rank() != 3 ||
      images.type() != TensorType{DType::u8, {images.size(0), kSide, kSide}}) {
    fail(kWhere, "{} holds {}, not u8 images of {} x {}", images_path, images.type(), kSide, kSide);
  }
  if (labels.rank() != 1 || !is_integer(labels.dtype())) {
    fail(kWhere, "{} holds {}, not a list of integer labels", labels_path, labels.type());
  }
  if (images.size(0) != labels.size(0)) {
    fail(kWhere, "{} has {} images, but {} has {} labels", images_path, images.size(0), labels_path,
         labels.size(0));
  }

  LabelledImages loaded{unsqueeze(cast(images, DType::f32) / 255, 1), cast(labels, DType::i64)};
  eval(loaded.images, loaded.labels);
  return loaded;
}

}  // namespace

Mnist load_mnist(const std::string& directory) {
  return {.train = load_split(directory, "train"), .test = load_split(directory, "t10k")};
}

}  // namespace weft::data
