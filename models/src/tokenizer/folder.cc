#include "folder.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "stage.h"

namespace weft::models::tokenizing {
namespace {

using Json = nlohmann::json;

bool is_byte_level(const Config& tokenizer) {
  return std::ranges::any_of(steps_of(tokenizer["pre_tokenizer"], "pretokenizers"),
                             [](const Config& step) { return step["type"].text() == "ByteLevel"; });
}

// These families name Llama's class, and transformers follows their files all the same.
bool overrules_llama_class(const std::string& folder) {
  const std::string type = Config::if_present(folder, "config.json")["model_type"].text("");
  return type == "phi3" || type == "mistral";
}

void split_as_gpt2(const Config& config, Json& tokenizer) {
  tokenizer["normalizer"] = nullptr;
  tokenizer["pre_tokenizer"] = {{"type", "ByteLevel"},
                                {"add_prefix_space", config["add_prefix_space"].flag(false)}};
}

void split_as_llama(const Config& config, Json& tokenizer) {
  const bool adds_space = config["add_prefix_space"].flag(true);
  const char* scheme = !adds_space ? "never" : config["legacy"].flag(false) ? "always" : "first";
  tokenizer["normalizer"] = nullptr;
  tokenizer["pre_tokenizer"] = {
      {"type", "Metaspace"}, {"replacement", "▁"}, {"prepend_scheme", scheme}, {"split", false}};
  tokenizer["decoder"] = Json::parse(R"({"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 0, "stop": 0}]})");
  tokenizer["decoder"]["decoders"].back()["start"] = adds_space ? 1U : 0U;
}

void normalize_as_bert(const Config& config, Json& normalizer) {
  for (const auto& [option, setting] : {std::pair{"do_lower_case", "lowercase"},
                                        {"strip_accents", "strip_accents"},
                                        {"tokenize_chinese_chars", "handle_chinese_chars"}}) {
    if (std::ranges::count(config.keys(), option) == 0) continue;
    normalizer[setting] = config.has(option) ? Json(config[option].flag()) : Json();
  }
}

void add_tokens(const Config& by_id, std::vector<Config>& added_tokens) {
  std::vector<std::string> ids = by_id.keys();
  std::ranges::sort(ids, {},
                    [](std::string_view digits) { return std::pair(digits.size(), digits); });
  for (const std::string& id : ids) added_tokens.push_back(by_id[id]);
}

}  // namespace

void follow_configuration(const std::string& folder, File& file) {
  const Config config = Config::if_present(folder, "tokenizer_config.json");
  const std::string name = config["tokenizer_class"].text("");
  // The classes of the other families spell out just what their files say.
  if (is_byte_level(file.settings)) {
    if (name.starts_with("GPT2Tokenizer")) split_as_gpt2(config, *file.json);
  } else if (name.starts_with("LlamaTokenizer") && !overrules_llama_class(folder)) {
    split_as_llama(config, *file.json);
  }
  if (file.settings["normalizer"]["type"].text("") == "BertNormalizer") {
    normalize_as_bert(config, (*file.json)["normalizer"]);
  }
  add_tokens(config["added_tokens_decoder"], file.added_tokens);
}

}  // namespace weft::models::tokenizing
