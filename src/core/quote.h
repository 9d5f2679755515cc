#pragma once

// Users' text as a string literal, so that it stays text.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>

#include "core/util.h"

namespace weft {

std::string json_quoted(const std::string& text);
/// Each line of the label is set flush left.
std::string dot_label(const std::string& text);

/// The text of each element, with a separator between them.
template <class Range, class ToText>
std::string join(const Range& range, const char* separator, const ToText& to_text) {
  return fmt::format("{}", fmt::join(map_each(range, to_text), separator));
}

}  // namespace weft
