#include "config.h"

#include <filesystem>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <sstream>

namespace weft::models {

using Json = nlohmann::json;

std::optional<std::string> read_if_present(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw Error(path + ": cannot be read");
  return (std::ostringstream() << file.rdbuf()).str();
}

Config::Config(std::string path) : path_(std::move(path)) {
  const std::optional<std::string> text = read_if_present(path_);
  try {
    if (text) json_ = std::make_shared<const Json>(Json::parse(*text));
  } catch (const Json::exception& error) {
    throw Error(fmt::format("{}: not JSON: {:.200}", path_, error.what()));
  }
}

Config::Config(const std::string& folder, const std::string& file)
    : Config(if_present(folder, file)) {
  if (!json_) throw Error(path_ + ": no such file; a model is a folder, downloaded beforehand");
}

Config Config::if_present(const std::string& folder, const std::string& file) {
  return Config((std::filesystem::path(folder) / file).string());
}

Config Config::part(const Json* json, std::string name) const {
  Config inner = *this;
  inner.name_ = std::move(name);
  inner.json_ = {json_, json != nullptr && !json->is_null() ? json : nullptr};
  return inner;
}

Config Config::operator[](const std::string& key) const {
  if (json_ && !is_object()) fail("must be an object, but is " + describe());
  return part(json_ && json_->contains(key) ? &json_->at(key) : nullptr,
              name_.empty() ? key : name_ + '.' + key);
}

bool Config::is_object() const { return json_ && json_->is_object(); }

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
  throw Error(fmt::format("{}: {} {}", path_, name_.empty() ? "it" : name_, problem));
}

std::string Config::describe() const {
  if (!json_) return "missing";
  if (json_->is_structured()) return fmt::format("an {}", json_->type_name());
  return fmt::format("{:.80}", json_->dump());
}

}  // namespace weft::models
