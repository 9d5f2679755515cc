#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stage.h"

namespace weft::models::tokenizing {

/// Turns tokens into text, one at a time.
class Decoder {
 public:
  using Step = std::function<std::string(std::string_view token, bool is_first)>;

  explicit Decoder(const Config& settings);

  /// They may begin or end in the middle of a character.
  std::string bytes_of(std::string_view token, bool is_first) const;
  /// Removes and returns the text in `bytes`, with U+FFFD for what is no character. Unless this is
  /// the end, the start of a character is left for more bytes to finish.
  std::string take_text(std::string& bytes, bool is_end) const;

 private:
  std::vector<Step> steps_;
  bool replaces_each_bad_byte_ = false;
};

}  // namespace weft::models::tokenizing
