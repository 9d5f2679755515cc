#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "index_table.h"

namespace weft::models::tokenizing {

using Id = std::uint32_t;
constexpr Id kNoId = IndexTable::kAbsent;

/// Tokens by id and ids by token.
class Vocabulary {
 public:
  void add(std::string_view text, std::uint64_t id);
  /// Lets `find` see the tokens so far. Added tokens come later, so that no word turns into one.
  void build_index();

  /// kNoId if there is none.
  Id find(std::string_view text) const;
  /// An error if there is none, which says that `user` needs it.
  Id require(std::string_view text, std::string_view user) const;
  /// Empty if there is none.
  std::string_view token(std::int64_t id) const;
  std::int64_t size() const { return std::ssize(places_); }
  std::size_t longest_token() const { return longest_token_; }

 private:
  struct Place {
    std::uint32_t start = 0, size = 0;
  };

  std::string text_;
  std::vector<Place> places_;
  IndexTable index_;
  std::size_t longest_token_ = 0;
};

}  // namespace weft::models::tokenizing
