#pragma once

#include <fmt/core.h>
#include <weft/error.h>

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace weft::models {

struct FileError : Error {
  FileError(const std::string& path, const std::string& problem) : Error(path + ": " + problem) {}
};

/// The whole of a file, if there is one.
std::optional<std::string> read_if_present(const std::string& path);
/// The same, but refuses JSON so deeply nested that a walk through it could overflow the stack.
std::optional<std::string> read_json_if_present(const std::string& path);

/// A JSON file of settings, or a part of one. A null setting counts as absent, and every error
/// names the file and the setting.
class Config {
 public:
  Config(const std::string& folder, const std::string& file);
  /// A view of what has been parsed from `path` already.
  Config(std::string path, std::shared_ptr<const nlohmann::json> json);
  /// With no settings if there is no such file.
  static Config if_present(const std::string& folder, const std::string& file);

  bool has(const std::string& key) const { return (*this)[key].json_ != nullptr; }
  Config operator[](const std::string& key) const;
  const std::string& name() const { return name_; }
  bool is_absent() const { return json_ == nullptr; }
  bool is_object() const;
  /// Those of null settings too.
  std::vector<std::string> keys() const;
  /// The entries of a list. Any other value is a list of one.
  std::vector<Config> list() const;

  // Each gives the fallback if the setting is absent, and without one that is an error.
  bool flag(std::optional<bool> fallback = {}) const;
  double number(std::optional<double> fallback = {}) const;
  double positive(std::optional<double> fallback = {}) const;
  std::string text(const std::optional<std::string>& fallback = {}) const;
  /// From 0, and from 1, to 2^31 - 1, so that products cannot overflow.
  std::int64_t index(std::optional<std::int64_t> fallback = {}) const;
  std::int64_t size(std::optional<std::int64_t> fallback = {}) const;

  /// Refuses the setting, if it is present, unless it has this value, given as JSON.
  void require(const std::string& value) const;
  [[noreturn]] void refuse(const std::string& supported) const;
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  void check_is_object() const;
  Config part(const nlohmann::json* json, std::string name) const;
  template <class T>
  T read(const std::optional<T>& fallback, bool is_valid, const char* expected) const;
  std::string describe() const;

  std::string path_, name_;
  std::shared_ptr<const nlohmann::json> json_;
};

}  // namespace weft::models
