#include "post_processor.h"

#include <algorithm>
#include <string>
#include <utility>

#include "fail.h"

namespace weft::models::tokenizing {
namespace {

using Part = PostProcessor::Part;
using Template = PostProcessor::Template;

std::int64_t read_id(const Config& id, std::int64_t vocabulary_size) {
  if (id.index() >= vocabulary_size) id.refuse("ids that are in the vocabulary");
  return id.index();
}

Part read_text_part(const Config& sequence, bool is_pair) {
  const std::string name = sequence["id"].text();
  if (name != "A" && !(is_pair && name == "B")) sequence["id"].refuse("A, and B in a pair");
  return {name == "A" ? 0 : 1, {}, sequence["type_id"].index()};
}

Template read_template(const Config& step, bool is_pair, std::int64_t vocabulary_size) {
  Template parts;
  const Config items = step[is_pair ? "pair" : "single"];
  for (const Config& item : items.list()) {
    const Config special = item["SpecialToken"];
    if (special.is_absent()) {
      parts.push_back(read_text_part(item["Sequence"], is_pair));
      continue;
    }
    const Config ids = step["special_tokens"][special["id"].text()]["ids"];
    if (ids.is_absent()) ids.fail("is missing");
    parts.push_back({std::nullopt, {}, special["type_id"].index()});
    for (const Config& id : ids.list()) {
      parts.back().special_tokens.push_back(read_id(id, vocabulary_size));
    }
  }
  if (std::ranges::count(parts, 0, &Part::text) != 1) items.fail("must have the text A once");
  return parts;
}

Part read_bert_token(const Config& token_and_id, std::int64_t vocabulary_size) {
  const std::vector<Config> both = token_and_id.list();
  if (both.size() != 2) token_and_id.fail("must be a token and its id");
  return {std::nullopt, {read_id(both[1], vocabulary_size)}, 0};
}

std::int64_t room_for_text(const Template& parts, const EncodeOptions& options) {
  std::int64_t needed = 0;
  for (const Part& part : parts) {
    if (options.add_special_tokens) needed += std::ssize(part.special_tokens);
  }
  if (*options.max_length < needed) {
    fail("encode: max_length is {}, and must be at least {}", *options.max_length, needed);
  }
  return *options.max_length - needed;
}

// The shorter of two texts keeps up to half of the room, and the longer gets the rest.
void truncate(std::span<Ids> texts, std::int64_t room) {
  const auto cut = [](Ids& ids, std::int64_t size) {
    if (std::ssize(ids) > size) ids.resize(size);
  };
  if (texts.size() == 1) return cut(texts[0], room);
  const std::size_t longer = texts[0].size() > texts[1].size() ? 0 : 1;
  cut(texts[1 - longer], room / 2);
  cut(texts[longer], room - std::ssize(texts[1 - longer]));
}

}  // namespace

PostProcessor::PostProcessor(const Config& settings, std::int64_t vocabulary_size) {
  bool has_template = false;
  for (const Config& step : steps_of(settings, "processors")) {
    const std::string type = step["type"].text();
    if (type == "ByteLevel") continue;  // It changes only offsets, which weft does not give.
    if (std::exchange(has_template, true)) step["type"].refuse("ByteLevel after a template");
    if (type == "TemplateProcessing") {
      allow_only(step, {"single", "pair", "special_tokens"});
      single_ = read_template(step, false, vocabulary_size);
      pair_ = read_template(step, true, vocabulary_size);
    } else if (type == "BertProcessing") {
      allow_only(step, {"cls", "sep"});
      const Part start = read_bert_token(step["cls"], vocabulary_size);
      const Part end = read_bert_token(step["sep"], vocabulary_size);
      single_ = {start, single_[0], end};
      pair_ = {start, pair_[0], end, pair_[1], {std::nullopt, end.special_tokens, 1}};
    } else {
      step["type"].refuse("BertProcessing, ByteLevel and TemplateProcessing");
    }
  }
}

EncodedPair PostProcessor::operator()(std::span<Ids> texts, const EncodeOptions& options) const {
  const Template& parts = texts.size() == 1 ? single_ : pair_;
  if (options.max_length) truncate(texts, room_for_text(parts, options));
  EncodedPair result;
  for (const Part& part : parts) {
    if (!part.text && !options.add_special_tokens) continue;
    const Ids& ids = part.text ? texts[*part.text] : part.special_tokens;
    result.ids.insert(result.ids.end(), ids.begin(), ids.end());
    if (texts.size() > 1) result.type_ids.resize(result.ids.size(), part.type_id);
  }
  return result;
}

}  // namespace weft::models::tokenizing
