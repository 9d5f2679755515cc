#include "folder.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "fail.h"
#include "settings.h"

namespace weft::models::tokenizing {
namespace {

using Json = nlohmann::json;

Json read_if_present(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return Json::object();
  try {
    return std::move(*read_file(path).settings);
  } catch (const Error& error) {
    fail("{}: {}", path.filename().string(), error.what());
  }
}

bool is_byte_level(const Settings& tokenizer) {
  return std::ranges::any_of(
      tokenizer["pre_tokenizer"].steps("pretokenizers"),
      [](const Settings& step) { return step["type"].text() == "ByteLevel"; });
}

// These families name Llama's class, and transformers follows their files all the same.
bool overrules_llama_class(const std::filesystem::path& folder) {
  const Json model = read_if_present(folder / "config.json");
  const std::string type = Settings(model, "config")["model_type"].text_or("");
  return type == "phi3" || type == "mistral";
}

void split_as_gpt2(const Settings& config, Json& tokenizer) {
  tokenizer["normalizer"] = nullptr;
  tokenizer["pre_tokenizer"] = {{"type", "ByteLevel"},
                                {"add_prefix_space", config["add_prefix_space"].flag_or(false)}};
}

void split_as_llama(const Settings& config, Json& tokenizer) {
  const bool adds_space = config["add_prefix_space"].flag_or(true);
  const char* scheme = !adds_space ? "never" : config["legacy"].flag_or(false) ? "always" : "first";
  tokenizer["normalizer"] = nullptr;
  tokenizer["pre_tokenizer"] = {
      {"type", "Metaspace"}, {"replacement", "▁"}, {"prepend_scheme", scheme}, {"split", false}};
  tokenizer["decoder"] = Json::parse(R"({"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 0, "stop": 0}]})");
  tokenizer["decoder"]["decoders"].back()["start"] = adds_space ? 1 : 0;
}

void normalize_as_bert(const Json& config, Json& normalizer) {
  for (const auto& [option, setting] : {std::pair{"do_lower_case", "lowercase"},
                                        {"strip_accents", "strip_accents"},
                                        {"tokenize_chinese_chars", "handle_chinese_chars"}}) {
    if (config.contains(option)) normalizer[setting] = config[option];
  }
}

void add_tokens(const Json& by_id, Json& added_tokens) {
  if (!added_tokens.is_array() && !added_tokens.is_null()) fail("added_tokens must be a list");
  std::map<std::pair<std::size_t, std::string>, Json> in_numeric_order;
  for (const auto& item : by_id.items()) {
    in_numeric_order[{item.key().size(), item.key()}] = item.value();
  }
  for (const auto& [id, token] : in_numeric_order) added_tokens.push_back(token);
}

}  // namespace

File read_folder(const std::filesystem::path& folder) {
  File file = read_file(folder / "tokenizer.json");
  const Json config_file = read_if_present(folder / "tokenizer_config.json");
  const Settings config(config_file, "tokenizer_config");
  const std::string name = config["tokenizer_class"].text_or("");
  // The classes of the other families spell out just what their files say.
  if (is_byte_level(Settings(*file.settings))) {
    if (name.starts_with("GPT2Tokenizer")) split_as_gpt2(config, *file.settings);
  } else if (name.starts_with("LlamaTokenizer") && !overrules_llama_class(folder)) {
    split_as_llama(config, *file.settings);
  }
  if (Settings(*file.settings)["normalizer"]["type"].text_or("") == "BertNormalizer") {
    normalize_as_bert(config_file, (*file.settings)["normalizer"]);
  }
  if (!config["added_tokens_decoder"].is_null()) {
    add_tokens(config_file["added_tokens_decoder"], (*file.settings)["added_tokens"]);
  }
  return file;
}

}  // namespace weft::models::tokenizing
