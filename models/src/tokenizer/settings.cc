#include "settings.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "fail.h"

namespace weft::models::tokenizing {
namespace {

// Steps call one another, so their number bounds the depth of the stack.
constexpr std::size_t kMaxSteps = 16;

}  // namespace

Settings::Settings(const nlohmann::json& value, std::string name)
    : value_(&value), name_(std::move(name)) {}

Settings Settings::operator[](std::string_view key) const {
  static const nlohmann::json null;
  expect(is_null() || value_->is_object(), "an object");
  const auto field = value_->find(key);
  return Settings(field == value_->end() ? null : *field,
                  fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", key));
}

bool Settings::is_null() const { return value_->is_null(); }

std::string Settings::text() const {
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

std::string Settings::text_or(const std::string& otherwise) const {
  return is_null() ? otherwise : text();
}

std::string Settings::nonempty_text() const {
  if (text().empty()) refuse();
  return text();
}

bool Settings::flag_or(bool otherwise) const {
  if (is_null()) return otherwise;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::int64_t Settings::number() const {
  expect(value_->is_number_integer() && value_->get<std::int64_t>() >= 0, "a whole number");
  return value_->get<std::int64_t>();
}

std::vector<Settings> Settings::list() const {
  expect(is_null() || value_->is_array(), "a list");
  std::vector<Settings> items;
  for (const nlohmann::json& item : *value_) {
    items.emplace_back(item, fmt::format("{}[{}]", name_, items.size()));
  }
  return items;
}

std::vector<Settings> Settings::steps(std::string_view key) const {
  if (is_null()) return {};
  if ((*this)["type"].text() != "Sequence") return {*this};
  allow_only({key});
  std::vector<Settings> all;
  for (const Settings& item : (*this)[key].list()) {
    for (Settings& step : item.steps(key)) all.push_back(std::move(step));
    if (all.size() > kMaxSteps) fail("{} has more than {} steps", name_, kMaxSteps);
  }
  return all;
}

void Settings::allow_only(std::initializer_list<std::string_view> keys) const {
  expect(value_->is_object(), "an object");
  for (const auto& field : value_->items()) {
    const bool is_known = field.key() == "type" || std::ranges::count(keys, field.key()) > 0;
    if (!is_known && !field.value().is_null()) (*this)[field.key()].refuse();
  }
}

void Settings::refuse(std::string_view circumstance) const {
  fail("{} = {} is not supported{}{}", name_, quoted(), circumstance.empty() ? "" : " ",
       circumstance);
}

void Settings::expect(bool is_right, std::string_view kind) const {
  if (is_right) return;
  fail("{} must be {}, and is {}", name_.empty() ? "the file" : name_, kind,
       is_null() ? "missing" : quoted());
}

std::string Settings::quoted() const { return fmt::format("{:.200}", value_->dump()); }

}  // namespace weft::models::tokenizing
