#include <algorithm>
#include <string>

#include "model.h"
#include "text.h"

namespace weft::models::tokenizing {
namespace {

struct WordPieceModel {
  const Vocabulary& vocabulary;
  Id unknown;
  std::string inner_prefix;
  double max_characters;  // A file may turn the limit off with a huge one.

  void operator()(Piece word, Encoding& encoding) const {
    const std::size_t before = encoding.ids.size();
    if (!is_too_long(word.text) && add_pieces(word.text, encoding)) return;
    encoding.ids.resize(before);
    encoding.ids.push_back(unknown);
  }

  bool is_too_long(std::string_view word) const {
    return std::ssize(word) > max_characters &&
           std::ssize(word) - std::ranges::count_if(word, is_continuation) > max_characters;
  }

  // Returns whether they cover the word.
  bool add_pieces(std::string_view word, Encoding& encoding) const {
    for (std::string_view prefix; !word.empty(); prefix = inner_prefix) {
      const std::size_t size = add_longest_piece(prefix, word, encoding);
      if (size == 0) return false;
      word.remove_prefix(size);
    }
    return true;
  }

  // Returns how many bytes of `rest` it covers.
  std::size_t add_longest_piece(std::string_view prefix, std::string_view rest,
                                Encoding& encoding) const {
    std::size_t size = std::min(rest.size(), vocabulary.longest_token());
    const std::string_view longest = encoding.candidate.assign(prefix).append(rest, 0, size);
    for (; size > 0; --size) {
      if (size < rest.size() && is_continuation(rest[size])) continue;
      if (const Id id = vocabulary.find(longest.substr(0, prefix.size() + size)); id != kNoId) {
        encoding.ids.push_back(id);
        break;
      }
    }
    return size;
  }
};

}  // namespace

Encoder word_piece_model(const Config& settings, const Vocabulary& vocabulary) {
  allow_only(settings, {"unk_token", "continuing_subword_prefix", "max_input_chars_per_word"});
  const Config unknown = settings["unk_token"];
  return WordPieceModel{vocabulary, vocabulary.require(unknown.text(), unknown.name()),
                        settings["continuing_subword_prefix"].text(),
                        settings["max_input_chars_per_word"].positive()};
}

}  // namespace weft::models::tokenizing
