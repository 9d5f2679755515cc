#pragma once

#include <weft/error.h>

#include <charconv>
#include <string>

/// A command-line argument that must be a positive integer.
inline int parse_count(const std::string& text) {
  int count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1)
    throw weft::Error("\"" + text + "\" is not a positive whole number");
  return count;
}
