// A sharded checkpoint is safetensors files and a JSON index, whose "weight_map" gives each
// tensor's file.

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "io/formats.h"

namespace weft::io {
namespace {

using Json = nlohmann::json;

std::map<std::string, std::vector<std::string>> names_by_shard(std::string_view where, Bytes text) {
  const Json index = Json::parse(as_text(text), nullptr, /*allow_exceptions=*/false);
  if (!index.contains("weight_map") || !index["weight_map"].is_object())
    fail(where, "not the index of a sharded checkpoint, which is JSON with a \"weight_map\"");
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& entry : index["weight_map"].items()) {
    if (!entry.value().is_string()) fail(where, "it gives no file for \"{}\"", entry.key());
    names[entry.value()].push_back(entry.key());
  }
  return names;
}

std::vector<TensorMap> shared_out(const TensorMap& tensors, std::uint64_t shard_bytes) {
  std::vector<TensorMap> shards;
  std::uint64_t filled = 0;
  for (const auto& [name, tensor] : tensors) {
    if (shards.empty() || filled + tensor.bytes().size() > shard_bytes) {
      shards.emplace_back();
      filled = 0;
    }
    shards.back().emplace(name, tensor);
    filled += tensor.bytes().size();
  }
  return shards;
}

}  // namespace

TensorMap read_shards(const std::string& where, const std::string& index_path, Bytes index) {
  TensorMap tensors;
  for (const auto& [shard, names] : names_by_shard(where, index)) {
    const std::string in_shard = locate(where, shard);
    InputFile file(in_shard, file_beside(where, index_path, shard));
    refuse_lookalikes(in_shard, as_text(file.start()));
    TensorMap held = read_safetensors(in_shard, file);
    for (const std::string& name : names) {
      if (!held.contains(name)) fail(in_shard, "lacks \"{}\", which the index lists", name);
      tensors.insert(held.extract(name));
    }
  }
  return tensors;
}

void add_shards(const std::string& where, Drafts& drafts, const std::string& index_path,
                const TensorMap& tensors, std::uint64_t shard_bytes) {
  namespace fs = std::filesystem;
  fs::path stem = fs::path(index_path).stem().stem();
  if (stem.extension() == ".safetensors") stem = stem.stem();
  const std::vector<TensorMap> shards = shared_out(tensors, shard_bytes);
  Json files = Json::object();
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const std::string file =
        fmt::format("{}-{:05}-of-{:05}.safetensors", stem.string(), i + 1, shards.size());
    add_safetensors(where, drafts, fs::path(index_path).replace_filename(file).string(), shards[i]);
    for (const auto& [name, tensor] : shards[i]) {
      files[name] = file;
      total += tensor.bytes().size();
    }
  }
  try {
    const Json index{{"metadata", {{"total_size", total}}}, {"weight_map", files}};
    drafts.add(index_path, {bytes_of(index.dump(2))});
  } catch (const Json::type_error&) {
    fail(where, "the file's name is not UTF-8");
  }
}

}  // namespace weft::io
