#include "normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

#include "text.h"

namespace weft::models::tokenizing {
namespace {

using CodePoints = std::vector<utf8proc_int32_t>;

// `rewrite(character, result)` appends what each character becomes.
std::string map_characters(std::string_view text, const auto& rewrite) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size();) rewrite(read_character(text, i), result);
  return result;
}

int combining_class(CodePoint character) {
  return utf8proc_get_property(character)->combining_class;
}

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(CodePoints& characters) {
  for (auto start = characters.begin(); start != characters.end();) {
    const auto end = std::ranges::find(start + 1, characters.end(), 0, combining_class);
    if (end - start > 1) std::ranges::stable_sort(start, end, {}, combining_class);
    start = end;
  }
}

void decompose(std::string_view text, CodePoints& characters) {
  characters.clear();
  for (std::size_t i = 0; i < text.size();) {
    std::array<utf8proc_int32_t, 4> parts{};  // No canonical decomposition is longer.
    const auto count = utf8proc_decompose_char(read_character(text, i), parts.data(), parts.size(),
                                               UTF8PROC_DECOMPOSE, nullptr);
    characters.insert(characters.end(), parts.begin(), parts.begin() + count);
  }
  order_marks(characters);
}

// Decomposes a text, and lets `change` edit the result. ASCII is left out of that, but for the
// letter before each run of other characters, which they may be the accents of.
std::string map_decomposed(std::string_view text, void (*change)(CodePoints&)) {
  std::string result;
  result.reserve(text.size());
  CodePoints characters;
  for (auto done = text.begin(); done != text.end();) {
    auto start = std::find_if_not(done, text.end(), is_ascii);
    const auto end = std::find_if(start, text.end(), is_ascii);
    if (start != done) --start;
    decompose({start, end}, characters);
    change(characters);
    result += std::string_view(done, start);
    for (const CodePoint character : characters) append(result, character);
    done = end;
  }
  return result;
}

std::string composed(std::string_view text) {
  return map_decomposed(text, [](CodePoints& characters) {
    constexpr auto kNfc = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    // utf8proc 2.8 lets a Hangul syllable swallow this vowel. No valid text has the stand-in.
    constexpr CodePoint kVowelOYae = 0x11a7, kStandIn = 0xd800;
    std::ranges::replace(characters, kVowelOYae, kStandIn);
    characters.resize(utf8proc_normalize_utf32(characters.data(), std::ssize(characters), kNfc));
    std::ranges::replace(characters, kStandIn, kVowelOYae);
  });
}

std::string without_accents(std::string_view text) {
  return map_decomposed(text, [](CodePoints& characters) {
    std::erase_if(characters,
                  [](CodePoint c) { return utf8proc_category(c) == UTF8PROC_CATEGORY_MN; });
  });
}

std::string lowercased(std::string_view text) {
  return map_characters(text, [](CodePoint c, std::string& result) {
    constexpr CodePoint kDottedCapitalI = 0x130, kDotAbove = 0x307;
    if (c < kFirstNonAscii) return append(result, c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    append(result, utf8proc_tolower(c));
    if (c == kDottedCapitalI) append(result, kDotAbove);
  });
}

bool is_unprintable(CodePoint c) {
  if (c < kFirstNonAscii) return (c < ' ' && c != '\t' && c != '\n' && c != '\r') || c == 0x7f;
  const utf8proc_category_t category = utf8proc_category(c);
  return (category >= UTF8PROC_CATEGORY_CC && category <= UTF8PROC_CATEGORY_CO) ||
         c == kReplacementCharacter;
}

std::string cleaned(std::string_view text) {
  return map_characters(text, [](CodePoint c, std::string& result) {
    if (c > ' ' && c <= '~') return append(result, c);
    if (!is_unprintable(c)) append(result, is_space(c) ? ' ' : c);
  });
}

bool is_ideograph(CodePoint c) {
  // As `tokenizers` has them: it starts extension E at U+2B920, where Unicode has U+2B820.
  constexpr std::array<std::pair<CodePoint, CodePoint>, 7> kBlocks{{{0x3400, 0x4dbf},
                                                                    {0x4e00, 0x9fff},
                                                                    {0xf900, 0xfaff},
                                                                    {0x20000, 0x2a6df},
                                                                    {0x2a700, 0x2b81f},
                                                                    {0x2b920, 0x2ceaf},
                                                                    {0x2f800, 0x2fa1f}}};
  return c >= kBlocks[0].first && std::ranges::any_of(kBlocks, [c](const auto& block) {
           return c >= block.first && c <= block.second;
         });
}

std::string with_ideographs_apart(std::string_view text) {
  return map_characters(text, [](CodePoint c, std::string& result) {
    if (!is_ideograph(c)) return append(result, c);
    for (const CodePoint character : {CodePoint{' '}, c, CodePoint{' '}}) append(result, character);
  });
}

void add_bert_steps(const Config& step, std::vector<Rewrite>& steps) {
  allow_only(step, {"clean_text", "handle_chinese_chars", "strip_accents", "lowercase"});
  const bool lowercases = step["lowercase"].flag(true);
  if (step["clean_text"].flag(true)) steps.emplace_back(cleaned);
  if (step["handle_chinese_chars"].flag(true)) steps.emplace_back(with_ideographs_apart);
  if (step["strip_accents"].flag(lowercases)) steps.emplace_back(without_accents);
  if (lowercases) steps.emplace_back(lowercased);
}

Rewrite prepending(const Config& step) {
  allow_only(step, {"prepend"});
  return [prefix = step["prepend"].text()](std::string_view text) {
    return text.empty() ? std::string() : prefix + std::string(text);
  };
}

}  // namespace

Rewrite replacement(const Config& step) {
  allow_only(step, {"pattern", "content"});
  allow_only(step["pattern"], {"String"});
  return [from = nonempty_text(step["pattern"]["String"]), to = step["content"].text()](
             std::string_view text) { return replace_all(text, from, to); };
}

Normalizer::Normalizer(const Config& settings) {
  for (const Config& step : steps_of(settings, "normalizers")) {
    const std::string type = step["type"].text();
    if (type == "BertNormalizer") {
      add_bert_steps(step, steps_);
    } else if (type == "NFC") {
      allow_only(step, {});
      steps_.emplace_back(composed);
    } else if (type == "Prepend") {
      steps_.push_back(prepending(step));
    } else if (type == "Replace") {
      steps_.push_back(replacement(step));
    } else {
      step["type"].refuse("BertNormalizer, NFC, Prepend and Replace");
    }
  }
}

std::string_view Normalizer::operator()(std::string_view text, std::string& storage) const {
  for (const Rewrite& step : steps_) {
    storage = step(text);
    text = storage;
  }
  return text;
}

}  // namespace weft::models::tokenizing
