// Runs a tokenizer for crosscheck_tokenizers.py: `bench_tokenize check|race PATH` reads a JSON list
// of cases or of texts, and prints its results as JSON.

#include <weft/models/tokenizer.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace {

using namespace weft::models;
using Json = nlohmann::json;

Json run_case(const Tokenizer& tokenizer, const Json& job) {
  EncodeOptions options{.add_special_tokens = job.value("add_special_tokens", true),
                        .splits_special_tokens = job.value("split_special_tokens", false)};
  if (job.contains("max_length")) options.max_length = job["max_length"].get<std::int64_t>();
  const std::string text = job.value("text", "");
  EncodedPair encoded;
  if (job.contains("ids")) {
    job["ids"].get_to(encoded.ids);
  } else if (job.contains("pair")) {
    encoded = tokenizer.encode_pair(text, job["pair"].get<std::string>(), options);
  } else {
    encoded.ids = tokenizer.encode(text, options);
  }
  return {{"ids", encoded.ids},
          {"type_ids", encoded.type_ids},
          {"text", tokenizer.decode(encoded.ids)},
          {"plain_text", tokenizer.decode(encoded.ids, {.skip_special_tokens = true})}};
}

Json check(const std::string& path, const Json& jobs) {
  const Tokenizer tokenizer(path);
  Json results = Json::array();
  for (const Json& job : jobs) results.push_back(run_case(tokenizer, job));
  return results;
}

double best_seconds(const auto& work) {
  constexpr int kRounds = 3;
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
  }
  return best;
}

// The time to load, and then to encode each list of texts.
Json race(const std::string& path, const std::vector<std::vector<std::string>>& workloads) {
  Json seconds = Json::array({best_seconds([&] { const Tokenizer loaded(path); })});
  const Tokenizer tokenizer(path);
  for (const std::vector<std::string>& texts : workloads) {
    seconds.push_back(best_seconds([&] {
      for (const std::string& text : texts) tokenizer.encode(text);
    }));
  }
  return seconds;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string mode = argc == 3 ? argv[1] : "";
  if (mode != "check" && mode != "race") {
    std::cerr << "usage: bench_tokenize check|race PATH < JSON\n";
    return 2;
  }
  std::ios::sync_with_stdio(false);
  const Json input = Json::parse(std::cin);
  std::cout << (mode == "check" ? check(argv[2], input) : race(argv[2], input)).dump() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
