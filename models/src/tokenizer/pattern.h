#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace weft::models::tokenizing {

struct Range {
  std::size_t start, end;
};

/// A pattern over valid UTF-8, compiled to machine code where PCRE2 can. It never matches an empty
/// string. Cheap to copy; any number of threads may use it.
class Pattern {
 public:
  /// Takes the dialect of tokenizer.json, which is Oniguruma's.
  explicit Pattern(std::string_view pattern);
  static Pattern literal(std::string_view text);

  /// The first match at or after `start`.
  std::optional<Range> find(std::string_view text, std::size_t start) const;

 private:
  Pattern(const std::string& pattern, unsigned options);

  std::shared_ptr<pcre2_real_code_8> code_;
  bool is_machine_code_;
};

}  // namespace weft::models::tokenizing
