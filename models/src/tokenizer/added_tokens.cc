#include "added_tokens.h"

#include <algorithm>
#include <span>
#include <utility>

#include "text.h"

namespace weft::models::tokenizing {
namespace {

bool touches_a_word(std::string_view text, std::size_t start, std::size_t end) {
  return (start > 0 && is_word_character(last_character(text.substr(0, start)))) ||
         (end < text.size() && is_word_character(first_character(text.substr(end))));
}

std::size_t start_of_spaces_before(std::string_view text, std::size_t end, std::size_t limit) {
  text = text.substr(0, end);
  while (text.size() > limit && is_space(last_character(text))) text = without_last_character(text);
  return text.size();
}

std::size_t end_of_spaces_after(std::string_view text, std::size_t start) {
  std::size_t next = start;
  while (next < text.size() && is_space(read_character(text, next))) start = next;
  return start;
}

AddedToken read_token(const Config& entry, Id id, const Normalizer& normalizer) {
  allow_only(entry, {"id", "content", "special", "normalized", "single_word", "lstrip", "rstrip"});
  const bool is_special = entry["special"].flag(false);
  const bool is_normalized = entry["normalized"].flag(!is_special);
  const std::string content = entry["content"].text();
  std::string storage;
  return {.id = id,
          .spelling = is_normalized ? std::string(normalizer(content, storage)) : content,
          .is_special = is_special,
          .is_normalized = is_normalized,
          .stands_alone = entry["single_word"].flag(false),
          .strips_left = entry["lstrip"].flag(false),
          .strips_right = entry["rstrip"].flag(false)};
}

}  // namespace

TokenFinder::TokenFinder(std::vector<AddedToken> tokens) : sorted_(std::move(tokens)) {
  std::erase_if(sorted_, [](const AddedToken& token) { return token.spelling.empty(); });
  std::ranges::stable_sort(sorted_, {}, &AddedToken::spelling);
  for (const AddedToken& token : sorted_) {
    first_bytes_.set(static_cast<unsigned char>(token.spelling[0]));
  }
}

const AddedToken* TokenFinder::longest_at_start_of(std::string_view text) const {
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = sorted_;
  for (std::size_t i = 0; i < text.size() && !candidates.empty(); ++i) {
    const auto byte_at_i = [i](std::string_view spelling) {
      return i < spelling.size() ? static_cast<unsigned char>(spelling[i]) : -1;
    };
    candidates = std::ranges::equal_range(candidates, byte_at_i(text), {}, [&](const auto& token) {
      return byte_at_i(token.spelling);
    });
    if (!candidates.empty() && candidates[0].spelling.size() == i + 1) longest = candidates.data();
  }
  return longest;
}

void TokenFinder::encode(Piece piece, bool splits_special_tokens, const Encoder& encode_rest,
                         Encoding& encoding) const {
  const std::string_view text = piece.text;
  std::size_t done = 0;
  for (std::size_t start = 0, end = 1; start < text.size() && !sorted_.empty(); start = end++) {
    if (!first_bytes_[static_cast<unsigned char>(text[start])]) continue;
    const AddedToken* token = longest_at_start_of(text.substr(start));
    if (token == nullptr) continue;
    end = start + token->spelling.size();
    if (token->is_special && splits_special_tokens) continue;
    if (token->stands_alone && touches_a_word(text, start, end)) continue;
    if (token->strips_left) start = start_of_spaces_before(text, start, done);
    if (done < start) encode_rest(piece.slice(done, start), encoding);
    encoding.ids.push_back(token->id);
    done = token->strips_right ? end_of_spaces_after(text, std::max(done, end)) : end;
  }
  if (done < text.size()) encode_rest(piece.slice(done, text.size()), encoding);
}

AddedTokens::AddedTokens(const std::vector<Config>& entries, const Normalizer& normalizer,
                         Vocabulary& vocabulary) {
  std::map<Id, AddedToken> tokens;  // Of two entries for one token, the later counts.
  for (const Config& entry : entries) {
    const std::string content = entry["content"].text();
    if (content.empty()) continue;
    Id& id = ids.try_emplace(content, vocabulary.find(content)).first->second;
    if (id == kNoId) {
      id = vocabulary.size();
      vocabulary.add(content, id);
    }
    tokens[id] = read_token(entry, id, normalizer);
  }
  is_special.resize(vocabulary.size());
  std::vector<AddedToken> raw, normalized;
  for (auto& [id, token] : tokens) {
    is_special[id] = token.is_special;
    (token.is_normalized ? normalized : raw).push_back(std::move(token));
  }
  in_raw_text = TokenFinder(std::move(raw));
  in_normalized_text = TokenFinder(std::move(normalized));
}

}  // namespace weft::models::tokenizing
