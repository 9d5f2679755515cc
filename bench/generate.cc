// Times a language model on a prompt and on the tokens after it, as llama-bench does, and measures
// its memory and its perplexity.

#include <weft/models.h>
#include <weft/weft.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <sstream>

#include "harness.h"

using namespace weft;
using namespace weft::models;

namespace bench {
namespace {

using std::int64_t;

/// Memory is measured with all of a sequence's plans made.
constexpr int64_t kInEveryChunkSize = 128 + 32 + 8;

struct Settings {
  std::string folder, text_file;
  Weights weights = Weights::stored;
  int64_t prompt = 128, tokens = 64, window = 512;
  std::optional<int64_t> context;
  bool profiles = false;
};

/// All but the program's code, or 0 where the system does not say.
int64_t resident_bytes() {
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

template <class Module>
int64_t bytes_of(const Module& module) {
  int64_t bytes = 0;
  for (const auto& [name, variable] : named_variables(module))
    bytes += variable.shape().numel().value() * static_cast<int64_t>(size_of(variable.dtype()));
  return bytes;
}

/// All but the tables, of which a token needs one row.
int64_t bytes_read_per_token(const LanguageModel& model) {
  if (const auto* gpt2 = std::get_if<Gpt2>(&model.network())) {
    return bytes_of(model) - bytes_of(gpt2->position_embeddings) -
           (gpt2->lm_head ? bytes_of(gpt2->token_embeddings) : 0);
  }
  const auto& decoder = std::get<Decoder>(model.network());
  return bytes_of(model) - (decoder.lm_head ? bytes_of(decoder.embed_tokens) : 0);
}

/// Greedily, from an empty context, and on past any end token.
void generate(Sequence& sequence, int64_t count) {
  Sampler sample;
  sequence.rewind(0);
  for (int64_t token = 0; sequence.length() < count;) token = sample(sequence.feed({&token, 1}));
}

void read_prompt(Sequence& sequence, int64_t count) {
  std::vector<int64_t> ids(count);
  for (int64_t i = 0; i < count; ++i) ids[i] = i % 16;
  sequence.rewind(0);
  sequence.feed(ids);
  synchronize();
}

void print_profile(const std::string& title, const std::function<void()>& work) {
  const Profiler profiler;
  work();
  std::cout << title << '\n' << profiler << '\n';
}

/// Over every whole window of the text, each read from an empty context.
double perplexity(const LanguageModel& model, const Tokenizer& tokenizer,
                  const Settings& settings) {
  const std::string text =
      (std::ostringstream() << std::ifstream(settings.text_file).rdbuf()).str();
  const Tensor ids = tensor(tokenizer.encode(text));
  const int64_t windows = (ids.size(0) - 1) / settings.window;
  if (windows < 1) throw Error(settings.text_file + " is shorter than one window");
  const auto loss = compile(
      [&](const Tensor& part) {
        const Tensor logits = model(unsqueeze(slice(part, 0, 0, -1), 0), nn::eval);
        return cross_entropy(logits[0], slice(part, 0, 1));
      },
      {.prepares_weights = false});
  double total = 0;
  for (int64_t i = 0; i < windows; ++i)
    total += loss(narrow(ids, 0, i * settings.window, settings.window + 1)).item<double>();
  return std::exp(total / static_cast<double>(windows));
}

Json measure(const Settings& settings, double seconds) {
  std::optional<LanguageModel> model;
  Json result;
  result["load_ms"] =
      time_ms([&] { model.emplace(settings.folder, LanguageModelOptions{settings.weights}); });
  result["peak_bytes_loading"] = peak_resident_bytes();
  const Tokenizer tokenizer(settings.folder);
  Sequence sequence(*model, {settings.context});
  const auto prompt = [&] { read_prompt(sequence, settings.prompt); };
  const auto tokens = [&] { generate(sequence, settings.tokens); };
  result["first_prompt_ms"] = time_ms(prompt);
  result["prompt_tokens_per_second"] =
      1e3 * static_cast<double>(settings.prompt) / median_ms(prompt, seconds);
  result["tokens_per_second"] =
      1e3 * static_cast<double>(settings.tokens) / median_ms(tokens, seconds);
  read_prompt(sequence, std::min(kInEveryChunkSize, sequence.context()));
  result["bytes_read_per_token"] = bytes_read_per_token(*model);
  result["weight_bytes"] = bytes_of(*model);
  result["cache_bytes"] = sequence.cache_bytes();
  result["resident_bytes"] = resident_bytes();
  if (settings.profiles) {
    print_profile("The prompt", prompt);
    print_profile(std::to_string(settings.tokens) + " steps of one token", tokens);
  }
  if (!settings.text_file.empty()) result["perplexity"] = perplexity(*model, tokenizer, settings);
  return result;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const std::map<std::string, Weights> widths{{"stored", Weights::stored},
                                              {"f32", Weights::f32},
                                              {"bf16", Weights::bf16},
                                              {"int8", Weights::int8},
                                              {"int4", Weights::int4}};
  bench::Settings settings;
  const auto add_options = [&](CLI::App& app) {
    const auto set_width = [&](const std::string& name) { settings.weights = widths.at(name); };
    app.add_option("folder", settings.folder, "A language model")->required();
    app.add_option_function<std::string>("--weights", set_width, "How the matrices are held")
        ->check(CLI::IsMember(widths));
    app.add_option("--prompt", settings.prompt, "Its length")->check(CLI::PositiveNumber);
    app.add_option("--tokens", settings.tokens, "How many to generate")->check(CLI::PositiveNumber);
    app.add_option("--context", settings.context, "The cache's length");
    app.add_option("--perplexity", settings.text_file, "A text to score")->check(CLI::ExistingFile);
    app.add_option("--window", settings.window, "For the perplexity")->check(CLI::PositiveNumber);
    app.add_flag("--profile", settings.profiles, "Prints the time of each kernel");
  };
  return bench::run(argc, argv, "Times a language model.", add_options,
                    [&](double seconds) { return bench::measure(settings, seconds); });
}
