#include "trials.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <sstream>

namespace bench {
namespace {

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

bool has_word(const std::vector<std::string>& words, std::string_view pattern) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    return pattern.ends_with('*') ? word.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : word == pattern;
  });
}

}  // namespace

void add_filters(CLI::App& app, std::vector<std::string>& filters) {
  app.add_option("filters", filters,
                 R"(Each chooses the names that have all its words: exp "sum large" "conv*")");
}

bool is_chosen(const std::string& name, const std::vector<std::string>& filters) {
  const std::vector<std::string> words = words_of(name);
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           return std::ranges::all_of(words_of(filter), [&](const std::string& pattern) {
             return has_word(words, pattern);
           });
         });
}

Json export_trial(const weft::test::Trial& trial, const weft::test::Tensors& results,
                  const std::string& key, weft::TensorMap& tensors) {
  const auto add_list = [&](const char* kind, const weft::test::Tensors& list) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      tensors[fmt::format("{}.{}.{}", key, kind, i)] = list[i];
    }
  };
  add_list("inputs", trial.inputs);
  add_list("results", results);
  if (!trial.varied.empty()) tensors[key + ".cotangent"] = trial.cotangent;
  return {{"key", key},
          {"name", trial.line->name},
          {"torch", trial.line->torch},
          {"dtype", to_string(trial.dtype)},
          {"random", trial.line->traits.random},
          {"varied", trial.varied},
          {"tolerances", tolerances(trial, results)}};
}

}  // namespace bench
