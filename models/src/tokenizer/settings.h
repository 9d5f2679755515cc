#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace weft::models::tokenizing {

/// A view of a JSON value that knows its place in the file, which its errors name. It also spares
/// its users the time that the JSON library takes to compile.
class Settings {
 public:
  explicit Settings(const nlohmann::json& value, std::string name = "");

  /// A field that is missing reads as null.
  Settings operator[](std::string_view key) const;
  bool is_null() const;
  const std::string& name() const { return name_; }

  std::string text() const;
  std::string text_or(const std::string& otherwise) const;
  std::string nonempty_text() const;
  bool flag_or(bool otherwise) const;
  /// A whole number, not negative.
  std::int64_t number() const;
  std::vector<Settings> list() const;
  /// The steps of a stage: none if it is null, and those listed under `key` if it is a Sequence.
  std::vector<Settings> steps(std::string_view key) const;

  /// Refuses any field but these and "type", since it might change the result.
  void allow_only(std::initializer_list<std::string_view> keys) const;
  [[noreturn]] void refuse(std::string_view circumstance = "") const;

 private:
  void expect(bool is_right, std::string_view kind) const;
  std::string quoted() const;

  const nlohmann::json* value_;
  std::string name_;
};

}  // namespace weft::models::tokenizing
