#pragma once

// What the stages of a tokenizer share in reading their settings.

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "config.h"

namespace weft::models::tokenizing {

/// Refuses any field but these and "type", since it might change the result.
inline void allow_only(const Config& step, std::initializer_list<std::string_view> keys) {
  for (const std::string& key : step.keys()) {
    if (key != "type" && std::ranges::count(keys, key) == 0) step[key].require("null");
  }
}

/// None if the stage is absent, and those listed under `key` if it is a Sequence.
inline std::vector<Config> steps_of(const Config& stage, const std::string& key) {
  // Steps call one another, so their number bounds the depth of the stack.
  constexpr std::size_t kMaxSteps = 16;
  if (stage.is_absent()) return {};
  if (stage["type"].text() != "Sequence") return {stage};
  allow_only(stage, {key});
  std::vector<Config> all;
  for (const Config& item : stage[key].list()) {
    for (const Config& step : steps_of(item, key)) all.push_back(step);
    if (all.size() > kMaxSteps) stage.fail(fmt::format("has more than {} steps", kMaxSteps));
  }
  return all;
}

inline std::string nonempty_text(const Config& setting) {
  if (setting.text().empty()) setting.fail("must not be empty");
  return setting.text();
}

}  // namespace weft::models::tokenizing
