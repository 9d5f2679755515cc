#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <optional>
#include <random>

namespace weft::models {

struct SamplerOptions {
  /// 0 always takes the likeliest token.
  double temperature = 0;
  /// Draws among the fewest tokens whose probabilities add up to this.
  double top_p = 1;
  /// By default, one is drawn from the default generator.
  std::optional<std::uint64_t> seed = std::nullopt;
};

/// Chooses a token from logits [vocabulary].
class Sampler {
 public:
  explicit Sampler(const SamplerOptions& options = {});
  std::int64_t operator()(const Tensor& logits);

 private:
  SamplerOptions options_;
  std::mt19937_64 random_;
};

}  // namespace weft::models
