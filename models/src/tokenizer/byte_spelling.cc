#include "byte_spelling.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "text.h"

namespace weft::models::tokenizing {
namespace {

constexpr int kBytes = 256;

// A byte that is visible in Latin-1 stands for itself. The others follow from U+0100 on.
constexpr auto kCharacterOfByte = [] {
  std::array<CodePoint, kBytes> characters{};
  CodePoint spare = kBytes;
  for (int byte = 0; byte < kBytes; ++byte) {
    const bool is_visible = (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
    characters[byte] = is_visible ? byte : spare++;
  }
  return characters;
}();

constexpr int kNoByte = -1;
constexpr auto kByteOfCharacter = [] {
  std::array<int, 2 * kBytes> bytes{};
  bytes.fill(kNoByte);
  for (int byte = 0; byte < kBytes; ++byte) bytes[kCharacterOfByte[byte]] = byte;
  return bytes;
}();

}  // namespace

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes)
    append(spelling, kCharacterOfByte[static_cast<unsigned char>(byte)]);
  return spelling;
}

std::optional<std::string> bytes_spelled_by(std::string_view token) {
  std::string bytes;
  for (std::size_t position = 0; position < token.size();) {
    const CodePoint character = read_character(token, position);
    if (character >= std::ssize(kByteOfCharacter) || kByteOfCharacter[character] == kNoByte) {
      return std::nullopt;
    }
    bytes += static_cast<char>(kByteOfCharacter[character]);
  }
  return bytes;
}

std::string fallback_token(int byte) { return fmt::format("<0x{:02X}>", byte); }

std::optional<char> byte_of_fallback_token(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace weft::models::tokenizing
