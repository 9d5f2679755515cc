#include "vocabulary.h"

#include <algorithm>
#include <functional>

#include "fail.h"

namespace weft::models::tokenizing {
namespace {

constexpr std::hash<std::string_view> kHash;

}  // namespace

void Vocabulary::add(std::string_view text, std::uint64_t id) {
  if (id >= IndexTable::kMaxSize) {
    fail("token \"{:.80}\" has id {}, and ids must be below {}", text, id, IndexTable::kMaxSize);
  }
  if (id >= places_.size()) places_.resize(id + 1);
  if (places_[id].size > 0)
    fail("tokens \"{:.80}\" and \"{:.80}\" share id {}", token(id), text, id);
  places_[id] = {static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(text.size())};
  text_ += text;
  longest_token_ = std::max(longest_token_, text.size());
}

void Vocabulary::build_index() {
  index_ = IndexTable(places_.size());
  for (Id id = 0; id < places_.size(); ++id) {
    const std::string_view text = token(id);
    if (!text.empty()) index_.set(kHash(text), [&](Id other) { return token(other) == text; }, id);
  }
}

Id Vocabulary::find(std::string_view text) const {
  return index_.find(kHash(text), [&](Id id) { return token(id) == text; });
}

Id Vocabulary::require(std::string_view text, std::string_view user) const {
  const Id id = find(text);
  if (id == kNoId) fail("{} needs the token \"{:.80}\", which model.vocab lacks", user, text);
  return id;
}

std::string_view Vocabulary::token(std::int64_t id) const {
  if (id >= size()) return {};
  return {text_.data() + places_[id].start, places_[id].size};
}

}  // namespace weft::models::tokenizing
