#include <fmt/core.h>
#include <weft/error.h>
#include <weft/models/sampler.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft::models {
namespace {

struct Candidate {
  float chance;
  std::int32_t id;
};

/// The fewest tokens that have `top_p` between them, in the order of their ids if that is all.
std::vector<Candidate> nucleus(std::span<const float> chances, double top_p) {
  // Tokens below this have less than 1 - top_p together, so none of them is needed. That is most.
  const double floor = (1 - top_p) / static_cast<double>(chances.size());
  std::vector<Candidate> tokens;
  for (std::int32_t id = 0; id < std::ssize(chances); ++id) {
    if (chances[id] > floor / 2) tokens.push_back({chances[id], id});
  }
  if (top_p == 1) return tokens;

  const auto is_rarer = [](const Candidate& a, const Candidate& b) {
    return a.chance != b.chance ? a.chance < b.chance : a.id > b.id;
  };
  std::ranges::make_heap(tokens, is_rarer);
  auto taken = tokens.end();
  for (double total = 0; total < top_p && taken != tokens.begin(); total += (--taken)->chance)
    std::pop_heap(tokens.begin(), taken, is_rarer);
  return {taken, tokens.end()};
}

/// `share` is from 0 to 1.
std::int64_t token_at(double share, const std::vector<Candidate>& tokens) {
  if (tokens.empty()) throw Error("cannot draw a token from logits that are not finite");
  double total = 0;
  for (const Candidate& token : tokens) total += token.chance;
  double left = share * total;
  for (const Candidate& token : tokens) {
    left -= token.chance;
    if (left < 0) return token.id;
  }
  return tokens.back().id;
}

std::uint64_t seed_for(const SamplerOptions& options) {
  if (options.seed || options.temperature == 0) return options.seed.value_or(0);
  return randint(0, std::numeric_limits<std::int64_t>::max(), {}).item<std::uint64_t>();
}

}  // namespace

Sampler::Sampler(const SamplerOptions& options) : options_(options), random_(seed_for(options)) {
  if (!std::isfinite(options.temperature) || options.temperature < 0)
    throw Error(fmt::format("the temperature must be 0 or more, not {}", options.temperature));
  if (std::isnan(options.top_p) || options.top_p <= 0 || options.top_p > 1)
    throw Error(fmt::format("top_p must be above 0 and at most 1, not {}", options.top_p));
}

std::int64_t Sampler::operator()(const Tensor& logits) {
  if (logits.rank() != 1)
    throw Error("a sampler takes logits [vocabulary], not " + to_string(logits.shape()));
  if (options_.temperature < std::numeric_limits<float>::min())
    return argmax(logits, 0).item<std::int64_t>();
  const Tensor chances = softmax(cast(logits - amax(logits), DType::f32) / options_.temperature);
  // The standard's distributions differ from one library to the next, and its engines do not.
  const double share = std::ldexp(static_cast<double>(random_() >> 11), -53);
  return token_at(share, nucleus(chances.span<float>(), options_.top_p));
}

}  // namespace weft::models
