#pragma once

#include <cstdint>
#include <string_view>

namespace weft::dist {

/// FNV-1a. Unlike std::hash, it is sure to be the same in every process.
constexpr std::uint64_t hash_of(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

}  // namespace weft::dist
