#pragma once

// The two ways in which a vocabulary of text spells raw bytes.

#include <optional>
#include <string>
#include <string_view>

namespace weft::models::tokenizing {

/// Byte-level BPE gives each byte a printable character, such as "Ġ" for a space.
std::string spell_bytes(std::string_view bytes);
/// Nothing if the token has a character that stands for no byte.
std::optional<std::string> bytes_spelled_by(std::string_view token);

/// SentencePiece gives each byte a token, such as "<0x0A>".
std::string fallback_token(int byte);
std::optional<char> byte_of_fallback_token(std::string_view token);

}  // namespace weft::models::tokenizing
