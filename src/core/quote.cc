#include "core/quote.h"

#include <nlohmann/json.hpp>

namespace weft {

std::string json_quoted(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string dot_label(const std::string& text) {
  std::string label = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') label += '\\';
    label += c == '\n' ? "\\l" : c == '&' ? "&amp;" : std::string(1, c);
  }
  return label += "\\l\"";
}

}  // namespace weft
