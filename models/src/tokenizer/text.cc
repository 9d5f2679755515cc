#include "text.h"

#include <utf8proc.h>

#include <array>

namespace weft::models::tokenizing {

Prefix well_formed_prefix(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < kFirstNonAscii) return {1, true};
  if (lead < 0xc2 || lead > 0xf4) return {0, false};
  const std::size_t wanted = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  // The second byte's range shuts out overlong forms, surrogates and all beyond U+10FFFF.
  const int lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  const int second = bytes.size() > 1 ? static_cast<unsigned char>(bytes[1]) : 0;
  if (second < lowest || second > highest) return {1, false};
  std::size_t size = 2;
  while (size < wanted && size < bytes.size() && is_continuation(bytes[size])) ++size;
  return {size, size == wanted};
}

std::optional<std::size_t> first_invalid_byte(std::string_view bytes) {
  for (std::size_t position = 0; position < bytes.size();) {
    if (is_ascii(bytes[position])) {
      ++position;
      continue;
    }
    const Prefix prefix = well_formed_prefix(bytes.substr(position));
    if (!prefix.is_whole_character) return position;
    position += prefix.size;
  }
  return std::nullopt;
}

void append_non_ascii(std::string& text, CodePoint character) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(character, bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

bool is_space(CodePoint character) {
  constexpr CodePoint kNextLine = 0x85;
  if (character <= kNextLine) {
    return character == ' ' || (character >= '\t' && character <= '\r') || character == kNextLine;
  }
  const utf8proc_category_t category = utf8proc_category(character);
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

bool is_word_character(CodePoint character) {
  constexpr CodePoint kNonJoiner = 0x200c, kJoiner = 0x200d;
  const utf8proc_category_t category = utf8proc_category(character);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || character == kNonJoiner || character == kJoiner;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  result.reserve(text.size());
  for (auto found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  result.append(text);
  return result;
}

}  // namespace weft::models::tokenizing
