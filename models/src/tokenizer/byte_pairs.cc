#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include "byte_spelling.h"
#include "merges.h"
#include "model.h"
#include "text.h"

namespace weft::models::tokenizing {
namespace {

constexpr CodePoint kNoCharacter = -1;

void add_symbol(Id id, Encoding& encoding) { encoding.symbols.emplace_back().id = id; }

class BytePairModel {
 public:
  BytePairModel(const Config& settings, const Vocabulary& vocabulary, const MergeList& merges)
      : vocabulary_(vocabulary),
        merges_(merges, vocabulary),
        fuses_unknowns_(settings["fuse_unk"].flag(false)),
        prefers_whole_words_(settings["ignore_merges"].flag(false)) {
    const Config unknown = settings["unk_token"];
    if (!unknown.is_absent()) unknown_ = vocabulary.require(unknown.text(), unknown.name());
    const bool falls_back = settings["byte_fallback"].flag(false);
    for (int byte = 0; byte < std::ssize(id_of_byte_); ++byte) {
      id_of_byte_[byte] = falls_back ? vocabulary.find(fallback_token(byte)) : kNoId;
    }
    for (CodePoint character = 0; character < std::ssize(id_of_character_); ++character) {
      std::string token;
      append(token, character);
      id_of_character_[character] = vocabulary.find(token);
    }
  }

  void encode(std::string_view word, Encoding& encoding) const {
    if (const Id id = prefers_whole_words_ ? vocabulary_.find(word) : kNoId; id != kNoId) {
      return encoding.ids.push_back(id);
    }
    CodePoint previous = kNoCharacter;
    bool follows_unknown = false;
    for (std::size_t start = 0, end = 0; start < word.size(); start = end) {
      const CodePoint character = read_character(word, end);
      const std::string_view bytes = word.substr(start, end - start);
      const Id id = id_of(character, bytes);
      if (id == kNoId) {
        follows_unknown = add_stand_in(bytes, follows_unknown, encoding);
        previous = kNoCharacter;
        continue;
      }
      if (previous != kNoCharacter && !merges_.may_join(previous, character)) {
        merges_.apply(encoding);
      }
      add_symbol(id, encoding);
      previous = character;
      follows_unknown = false;
    }
    merges_.apply(encoding);
  }

 private:
  Id id_of(CodePoint character, std::string_view bytes) const {
    return character < std::ssize(id_of_character_) ? id_of_character_[character]
                                                    : vocabulary_.find(bytes);
  }

  // A character with no token becomes its bytes, or else the unknown token, or else nothing.
  // Returns whether it was unknown.
  bool add_stand_in(std::string_view bytes, bool follows_unknown, Encoding& encoding) const {
    const auto id_of_byte = [&](unsigned char byte) { return id_of_byte_[byte]; };
    if (std::ranges::count(bytes, kNoId, id_of_byte) == 0) {
      for (const char byte : bytes) add_symbol(id_of_byte(byte), encoding);
      return false;
    }
    if (unknown_ != kNoId && !(fuses_unknowns_ && follows_unknown)) add_symbol(unknown_, encoding);
    return true;
  }

  const Vocabulary& vocabulary_;
  Merges merges_;
  bool fuses_unknowns_, prefers_whole_words_;
  Id unknown_ = kNoId;
  std::array<Id, 256> id_of_byte_{};
  std::array<Id, 0x180> id_of_character_{};  // Enough for the byte-level alphabet.
};

}  // namespace

Encoder byte_pair_model(const Config& settings, const Vocabulary& vocabulary,
                        const MergeList& merges) {
  allow_only(settings, {"unk_token", "fuse_unk", "byte_fallback", "ignore_merges",
                        "continuing_subword_prefix", "end_of_word_suffix"});
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!settings[affix].text("").empty()) settings[affix].refuse("an empty one for BPE");
  }
  return [model = std::make_shared<const BytePairModel>(settings, vocabulary, merges)](
             Piece word, Encoding& encoding) { model->encode(word.text, encoding); };
}

}  // namespace weft::models::tokenizing
