#include "decoder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "byte_spelling.h"
#include "metaspace.h"
#include "normalizer.h"
#include "text.h"

namespace weft::models::tokenizing {
namespace {

using Step = Decoder::Step;

std::string spaced(std::string_view token, bool is_first) {
  return std::string(is_first ? "" : " ").append(token);
}

std::string from_byte_level(std::string_view token, bool /*is_first*/) {
  return bytes_spelled_by(token).value_or(std::string(token));
}

std::string from_fallback(std::string_view token, bool /*is_first*/) {
  const std::optional<char> byte = byte_of_fallback_token(token);
  return byte ? std::string(1, *byte) : std::string(token);
}

std::string tidied(std::string text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kRules{
      {{" .", "."},
       {" ?", "?"},
       {" !", "!"},
       {" ,", ","},
       {" ' ", "'"},
       {" n't", "n't"},
       {" 'm", "'m"},
       {" do not", " don't"},
       {" 's", "'s"},
       {" 've", "'ve"},
       {" 're", "'re"}}};
  for (const auto& [from, to] : kRules) {
    if (text.find(from) != std::string::npos) text = replace_all(text, from, to);
  }
  return text;
}

Step word_piece(const Config& step) {
  allow_only(step, {"prefix", "cleanup"});
  return [prefix = step["prefix"].text(), tidies = step["cleanup"].flag(true)](
             std::string_view token, bool is_first) {
    const bool is_inner = !is_first && token.starts_with(prefix);
    std::string text =
        is_inner ? std::string(token.substr(prefix.size())) : spaced(token, is_first);
    return tidies ? tidied(std::move(text)) : text;
  };
}

Step metaspace(const Config& step) {
  return [space = Metaspace(step)](std::string_view token, bool is_first) {
    return replace_all(token, space.mark, is_first && space.marks_first_piece ? "" : " ");
  };
}

Step strip(const Config& step) {
  allow_only(step, {"content", "start", "stop"});
  if (step["start"].index() > 1) step["start"].refuse("0 and 1");
  if (step["stop"].index() > 0) step["stop"].refuse("0");
  return [prefix = step["start"].index() == 1 ? step["content"].text() : ""](std::string_view token,
                                                                             bool is_first) {
    return std::string(token.substr(is_first && token.starts_with(prefix) ? prefix.size() : 0));
  };
}

Step replace(const Config& step) {
  return [rewrite = replacement(step)](std::string_view token, bool /*is_first*/) {
    return rewrite(token);
  };
}

// How much a step would see at once, were it not for streaming.
enum class Scope { token, run_of_bytes, text };

}  // namespace

Decoder::Decoder(const Config& settings) {
  if (settings.is_absent()) steps_.emplace_back(spaced);
  Scope scope = Scope::token;
  for (const Config& step : steps_of(settings, "decoders")) {
    const std::string type = step["type"].text();
    if (type == "Fuse") {
      scope = Scope::text;
    } else if (type == "Strip") {
      if (scope != Scope::text) step["type"].refuse("a Strip that follows Fuse");
      steps_.push_back(strip(step));
    } else if (scope != Scope::token) {
      step["type"].refuse("Fuse and Strip once tokens have been joined");
    } else if (type == "ByteLevel") {
      steps_.emplace_back(from_byte_level);
      scope = Scope::text;
    } else if (type == "ByteFallback") {
      steps_.emplace_back(from_fallback);
      replaces_each_bad_byte_ = true;
      scope = Scope::run_of_bytes;
    } else if (type == "Metaspace") {
      steps_.push_back(metaspace(step));
    } else if (type == "Replace") {
      steps_.push_back(replace(step));
    } else if (type == "WordPiece") {
      steps_.push_back(word_piece(step));
    } else {
      step["type"].refuse("ByteFallback, ByteLevel, Fuse, Metaspace, Replace, Strip and WordPiece");
    }
  }
}

std::string Decoder::bytes_of(std::string_view token, bool is_first) const {
  std::string bytes(token);
  for (const Step& step : steps_) bytes = step(bytes, is_first);
  return bytes;
}

std::string Decoder::take_text(std::string& bytes, bool is_end) const {
  std::string text;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const auto [size, is_whole] = well_formed_prefix(rest);
    if (is_whole) {
      text += rest.substr(0, size);
      rest.remove_prefix(size);
    } else if (size == rest.size() && !is_end) {
      break;
    } else {
      append(text, kReplacementCharacter);
      rest.remove_prefix(replaces_each_bad_byte_ ? 1 : std::max<std::size_t>(size, 1));
    }
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

}  // namespace weft::models::tokenizing
