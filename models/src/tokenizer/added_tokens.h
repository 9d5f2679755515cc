#pragma once

#include <bitset>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "encoder.h"
#include "normalizer.h"
#include "stage.h"

namespace weft::models::tokenizing {

/// A token that is found in the text as a whole, and that the model never sees.
struct AddedToken {
  Id id;
  std::string spelling;
  bool is_special, is_normalized, stands_alone, strips_left, strips_right;
};

/// Finds added tokens in a text: the leftmost, and of those the longest.
class TokenFinder {
 public:
  explicit TokenFinder(std::vector<AddedToken> tokens = {});

  /// Adds the ids of the tokens, and hands the text between them to `encode_rest`.
  void encode(Piece piece, bool splits_special_tokens, const Encoder& encode_rest,
              Encoding& encoding) const;

 private:
  const AddedToken* longest_at_start_of(std::string_view text) const;

  std::vector<AddedToken> sorted_;
  std::bitset<256> first_bytes_;
};

struct AddedTokens {
  /// Those that are new get the vocabulary's next ids, as in `tokenizers`.
  AddedTokens(const std::vector<Config>& entries, const Normalizer& normalizer,
              Vocabulary& vocabulary);

  TokenFinder in_raw_text, in_normalized_text;
  std::map<std::string, Id, std::less<>> ids;
  std::vector<bool> is_special;
};

}  // namespace weft::models::tokenizing
