// In ChatML a turn is "<|im_start|>ROLE\nWORDS<|im_end|>\n".

#include <weft/models/chat.h>

#include "config.h"

namespace weft::models {
namespace {

constexpr std::string_view kStart = "<|im_start|>", kEnd = "<|im_end|>";

std::string read_template(const std::string& folder) {
  // transformers 5 gives it a file of its own.
  const std::string text =
      read_if_present(folder + "/chat_template.jinja")
          .value_or(Config::if_present(folder, "tokenizer_config.json")["chat_template"].text(""));
  // Some share the marks, but part a role from its words in another way or begin with a token.
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  if (!has(kStart) || !has(kEnd) || has("<|im_sep|>") || has("bos_token"))
    throw Error(folder + ": has no chat template, or one that is not ChatML; spell out the turns " +
                "for a TextGenerator");
  return text;
}

/// A system turn that the template spells out in full, with no expression in it.
std::optional<std::string> default_system(const std::string& text) {
  for (const char* line_break : {"\n", "\r\n", "\\n"}) {
    const std::string opening = fmt::format("{}system{}", kStart, line_break);
    for (auto at = text.find(opening); at != std::string::npos; at = text.find(opening, at)) {
      at += opening.size();
      const std::size_t end = text.find_first_of("<{}+~", at);
      if (end != std::string::npos && text.compare(end, kEnd.size(), kEnd) == 0)
        return text.substr(at, end - at);
    }
  }
  return std::nullopt;
}

std::optional<std::string> system_for(const std::string& folder, const ChatOptions& options) {
  const std::string text = read_template(folder);
  return options.system ? options.system : default_system(text);
}

}  // namespace

Chat::Chat(const LanguageModel& model, const ChatOptions& options)
    : system_(system_for(model.folder, options)), generator_(model, {options.context}) {}

std::string Chat::reply(std::string_view message, const GenerateOptions& options) {
  std::vector<std::int64_t> ids;
  const auto add = [&](std::string_view text, bool is_words) {
    const std::vector<std::int64_t> more = generator_.tokenizer().encode(
        text, {.add_special_tokens = false, .splits_special_tokens = is_words});
    ids.insert(ids.end(), more.begin(), more.end());
  };
  const auto open_turn = [&](std::string_view role, std::string_view words) {
    add(kStart, false);
    add(fmt::format("{}\n{}", role, words), true);
  };
  const auto close_turn = [&] { add(fmt::format("{}\n", kEnd), false); };

  if (tokens().empty() && system_) open_turn("system", *system_);
  if (!tokens().empty() || system_) close_turn();
  open_turn("user", message);
  close_turn();
  open_turn("assistant", "");
  return generator_.extend(ids, options);
}

}  // namespace weft::models
