#include "config.h"

#include <filesystem>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

namespace weft::models {
namespace {

using Json = nlohmann::json;

constexpr std::uintmax_t kMaxBytes = 256 << 20;  // Gemma 3's large tokenizer.json has 33 MB.
constexpr int kMaxNesting = 32;

// The parser could tell through its callback, but then takes quadratic time.
bool is_nested_too_deep(std::string_view json) {
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < json.size() && depth <= kMaxNesting; i += json[i] == '\\' ? 2 : 1) {
    if (json[i] == '"') is_in_string = !is_in_string;
    if (!is_in_string && (json[i] == '[' || json[i] == '{')) ++depth;
    if (!is_in_string && (json[i] == ']' || json[i] == '}')) --depth;
  }
  return depth > kMaxNesting;
}

}  // namespace

std::optional<std::string> read_if_present(const std::string& path) {
  std::error_code no_file;
  const std::uintmax_t size = std::filesystem::file_size(path, no_file);
  if (no_file) return std::nullopt;
  if (size > kMaxBytes)
    throw FileError(path, fmt::format("has {} bytes, and the limit is {}", size, kMaxBytes));
  std::string content(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), std::ssize(content)))
    throw FileError(path, "cannot be read");
  return content;
}

std::optional<std::string> read_json_if_present(const std::string& path) {
  std::optional<std::string> text = read_if_present(path);
  if (text && is_nested_too_deep(*text))
    throw FileError(path, fmt::format("is nested more than {} deep", kMaxNesting));
  return text;
}

Config::Config(std::string path, std::shared_ptr<const Json> json)
    : path_(std::move(path)), json_(std::move(json)) {}

Config::Config(const std::string& folder, const std::string& file)
    : Config(if_present(folder, file)) {
  if (json_) return;
  if (std::error_code ignored; std::filesystem::is_directory(folder, ignored))
    throw FileError(path_, "no such file; download it with the rest of the model");
  throw FileError(path_, "no such file; a model is a folder, downloaded beforehand");
}

Config Config::if_present(const std::string& folder, const std::string& file) {
  const std::string path = (std::filesystem::path(folder) / file).string();
  const std::optional<std::string> text = read_json_if_present(path);
  try {
    return {path, text ? std::make_shared<const Json>(Json::parse(*text)) : nullptr};
  } catch (const Json::exception& error) {
    throw FileError(path, fmt::format("not JSON: {:.200}", error.what()));
  }
}

Config Config::part(const Json* json, std::string name) const {
  Config inner = *this;
  inner.name_ = std::move(name);
  inner.json_ = {json_, json != nullptr && !json->is_null() ? json : nullptr};
  return inner;
}

void Config::check_is_object() const {
  if (json_ && !is_object()) fail("must be an object, but is " + describe());
}

Config Config::operator[](const std::string& key) const {
  check_is_object();
  return part(json_ && json_->contains(key) ? &json_->at(key) : nullptr,
              name_.empty() ? key : name_ + '.' + key);
}

bool Config::is_object() const { return json_ && json_->is_object(); }

std::vector<std::string> Config::keys() const {
  check_is_object();
  if (!json_) return {};
  std::vector<std::string> all;
  for (const auto& field : json_->items()) all.push_back(field.key());
  return all;
}

std::vector<Config> Config::list() const {
  if (!json_) return {};
  if (!json_->is_array()) return {*this};
  std::vector<Config> entries;
  for (const Json& entry : *json_)
    entries.push_back(part(&entry, fmt::format("{}[{}]", name_, entries.size())));
  return entries;
}

template <class T>
T Config::read(const std::optional<T>& fallback, bool is_valid, const char* expected) const {
  if (!json_ && fallback) return *fallback;
  if (!is_valid) fail(fmt::format("must be {}, but is {}", expected, describe()));
  return json_->get<T>();
}

bool Config::flag(std::optional<bool> fallback) const {
  return read(fallback, json_ && json_->is_boolean(), "true or false");
}

double Config::number(std::optional<double> fallback) const {
  return read(fallback, json_ && json_->is_number(), "a number");
}

double Config::positive(std::optional<double> fallback) const {
  return read(fallback, number(0) > 0, "above 0");
}

std::string Config::text(const std::optional<std::string>& fallback) const {
  return read(fallback, json_ && json_->is_string(), "a string");
}

std::int64_t Config::index(std::optional<std::int64_t> fallback) const {
  const bool is_valid =
      json_ && json_->is_number_unsigned() && number() <= std::numeric_limits<std::int32_t>::max();
  return read(fallback, is_valid, "a whole number from 0 to 2^31 - 1");
}

std::int64_t Config::size(std::optional<std::int64_t> fallback) const {
  return read(fallback, index(0) > 0, "at least 1");
}

void Config::require(const std::string& value) const {
  if (json_ && *json_ != Json::parse(value)) refuse(value);
}

void Config::refuse(const std::string& supported) const {
  fail(fmt::format("is {}, but weft supports only {}", describe(), supported));
}

void Config::fail(const std::string& problem) const {
  throw FileError(path_, fmt::format("{} {}", name_.empty() ? "it" : name_, problem));
}

std::string Config::describe() const {
  if (!json_) return "missing";
  if (json_->is_structured()) return fmt::format("an {}", json_->type_name());
  return fmt::format("{:.80}", json_->dump());
}

}  // namespace weft::models
