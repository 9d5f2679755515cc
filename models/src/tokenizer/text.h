#pragma once

// UTF-8 text. All but `well_formed_prefix` and `first_invalid_byte` take it to be valid.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace weft::models::tokenizing {

using CodePoint = int;

constexpr CodePoint kFirstNonAscii = 0x80;
constexpr CodePoint kReplacementCharacter = 0xfffd;

constexpr bool is_ascii(char byte) { return (byte & 0x80) == 0; }
constexpr bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

struct Prefix {
  std::size_t size;
  bool is_whole_character;
};

/// The bytes at the start that are a character, or could still become one.
Prefix well_formed_prefix(std::string_view bytes);
std::optional<std::size_t> first_invalid_byte(std::string_view bytes);

/// Reads the character at `position`, and moves past it.
inline CodePoint read_character(std::string_view text, std::size_t& position) {
  const auto lead = static_cast<unsigned char>(text[position++]);
  if (lead < kFirstNonAscii) return lead;
  const int following = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  CodePoint character = lead & (0x3f >> following);
  for (int i = 0; i < following; ++i) character = (character << 6) | (text[position++] & 0x3f);
  return character;
}

inline std::string_view without_last_character(std::string_view text) {
  std::size_t size = text.size() - 1;
  while (is_continuation(text[size])) --size;
  return text.substr(0, size);
}

inline CodePoint first_character(std::string_view text) {
  std::size_t position = 0;
  return read_character(text, position);
}

inline CodePoint last_character(std::string_view text) {
  return first_character(text.substr(without_last_character(text).size()));
}

void append_non_ascii(std::string& text, CodePoint character);

inline void append(std::string& text, CodePoint character) {
  if (character < kFirstNonAscii) {
    text += static_cast<char>(character);
  } else {
    append_non_ascii(text, character);
  }
}

/// Unicode's White_Space property.
bool is_space(CodePoint character);
/// A letter, mark, digit or joiner.
bool is_word_character(CodePoint character);

/// `from` must not be empty.
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace weft::models::tokenizing
