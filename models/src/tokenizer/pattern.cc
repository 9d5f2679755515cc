#include "pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <new>

#include "fail.h"

namespace weft::models::tokenizing {
namespace {

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

// PCRE2's own \s also takes U+180E, which is no longer a space in Unicode.
std::string with_unicode_spaces(std::string_view pattern) {
  std::string result;
  for (std::size_t i = 0; i < pattern.size();) {
    const std::string_view item = pattern.substr(i, pattern[i] == '\\' ? 2 : 1);
    result += item == "\\s" ? "\\p{White_Space}" : item == "\\S" ? "\\P{White_Space}" : item;
    i += item.size();
  }
  return result;
}

// Enough to back out of one long run a few times, and too little for a pattern that runs away.
std::uint32_t step_limit(std::uint64_t text_size) {
  return std::min<std::uint64_t>(1'000'000 + 16 * text_size,
                                 std::numeric_limits<std::uint32_t>::max());
}

struct Matcher {
  Matcher() {
    if (!data || !context) throw std::bad_alloc();
  }

  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

}  // namespace

Pattern::Pattern(std::string_view pattern)
    : Pattern(with_unicode_spaces(pattern), PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C) {
}

Pattern Pattern::literal(std::string_view text) { return {std::string(text), PCRE2_LITERAL}; }

Pattern::Pattern(const std::string& pattern, unsigned options) {
  int error = 0;
  PCRE2_SIZE position = 0;
  code_.reset(pcre2_compile(bytes_of(pattern), pattern.size(), options | PCRE2_UTF, &error,
                            &position, nullptr),
              pcre2_code_free);
  if (!code_) fail("the pattern \"{:.200}\" is not valid: {}", pattern, message_of(error));
  std::uint32_t matches_empty = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) fail("the pattern \"{:.200}\" can match an empty string", pattern);
  std::size_t machine_code_size = 0;
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
  pcre2_pattern_info(code_.get(), PCRE2_INFO_JITSIZE, &machine_code_size);
  is_machine_code_ = machine_code_size > 0;
}

std::optional<Range> Pattern::find(std::string_view text, std::size_t start) const {
  thread_local const Matcher matcher;
  pcre2_set_match_limit(matcher.context.get(), step_limit(text.size()));
  const auto match = is_machine_code_ ? pcre2_jit_match : pcre2_match;
  const int status =
      match(code_.get(), bytes_of(text), text.size(), start, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY,
            matcher.data.get(), matcher.context.get());
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status < 0) fail("encode: the tokenizer's pattern gave up: {}", message_of(status));
  const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(matcher.data.get());
  return Range{ends[0], ends[1]};
}

}  // namespace weft::models::tokenizing
