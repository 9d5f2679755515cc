#include "rotary.h"

#include <weft/ops.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace weft::models {
namespace {

/// Llama 3 slows the pairs that turned little in training, keeps the fast ones, and blends between.
void stretch_as_llama3(const Config& rope, std::int64_t trained, std::vector<float>& speeds) {
  const double factor = rope["factor"].positive(), low = rope["low_freq_factor"].positive(),
               high = rope["high_freq_factor"].positive();
  for (float& speed : speeds) {
    const double turns = static_cast<double>(trained) * speed / (2 * std::numbers::pi);
    const double kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    speed = static_cast<float>(speed * (kept + (1 - kept) / factor));
  }
}

/// Past the trained length, LongRoPE changes the speeds of all positions, the cached ones too. This
/// is the part before that.
void stretch_as_longrope(const Config& rope, double trained, double stretch,
                         Decoder::Settings& settings) {
  std::vector<float>& speeds = settings.rotary_speeds;
  const std::vector<Config> factors = rope["short_factor"].list();
  if (factors.size() != speeds.size())
    rope["short_factor"].fail(fmt::format("must have {} numbers", speeds.size()));
  for (std::size_t i = 0; i < speeds.size(); ++i)
    speeds[i] /= static_cast<float>(factors[i].positive());
  const double factor = std::max(rope["factor"].positive(stretch), 1.0);
  settings.rotary_gain =
      rope["attention_factor"].positive(std::sqrt(1 + std::log(factor) / std::log(trained)));
}

}  // namespace

void read_rotary(const Config& config, Decoder::Settings& settings, AttentionSizes& sizes) {
  // transformers 5 keeps together what 4 has partly at the top.
  const Config rope = config[config.has("rope_scaling") ? "rope_scaling" : "rope_parameters"];
  const auto setting = [&](const char* key) { return rope.has(key) ? rope[key] : config[key]; };
  config["rope_interleaved"].require("false");

  const Config share = setting("partial_rotary_factor");
  if (config["model_type"].text() != "phi3") share.require("1");
  const double turned = std::floor(static_cast<double>(sizes.head_size) * share.positive(1));
  if (share.positive(1) > 1 || turned < 2 || std::fmod(turned, 2) != 0)
    config.fail(fmt::format("would turn {} of a head's {} elements, which must go in pairs", turned,
                            sizes.head_size));
  // In f32, as the models were trained.
  const auto base = static_cast<float>(setting("rope_theta").positive(10'000));
  for (int i = 0; i < turned; i += 2)
    settings.rotary_speeds.push_back(1 / std::pow(base, static_cast<float>(i / turned)));

  const Config kind = rope[rope.has("rope_type") ? "rope_type" : "type"];
  const std::string name = kind.text("default"), key = "original_max_position_embeddings";
  const std::int64_t trained = config[key].size(rope[key].size(sizes.positions));
  if (name == "linear") {
    for (float& speed : settings.rotary_speeds)
      speed /= static_cast<float>(rope["factor"].positive());
  } else if (name == "llama3") {
    stretch_as_llama3(rope, trained, settings.rotary_speeds);
  } else if (name == "longrope" || name == "su") {
    const auto length = static_cast<double>(trained);
    stretch_as_longrope(rope, length, static_cast<double>(sizes.positions) / length, settings);
    sizes.positions = std::min(sizes.positions, trained);
  } else if (name != "default") {
    kind.refuse("default, linear, llama3 and longrope");
  }
}

Rotation::Rotation(const Decoder::Settings& settings, const Tensor& positions) {
  // The first of each pair gets the angle's negative, which gives its sine the sign that it needs.
  std::vector<float> speeds = settings.rotary_speeds;
  for (float& speed : speeds) speed = -speed;
  speeds.insert(speeds.end(), settings.rotary_speeds.begin(), settings.rotary_speeds.end());
  const Tensor angles = reshape(cast(positions, DType::f32), {positions.shape()[0], 1, 1}) *
                        tensor(speeds, {2, settings.rotary_speeds.size()});
  cosine_ = cos(angles) * settings.rotary_gain;
  signed_sine_ = sin(angles) * settings.rotary_gain;
}

Tensor Rotation::operator()(const Tensor& x) const {
  const std::int64_t pairs = cosine_.size(2);
  if (2 * pairs < x.size(3))
    return concat({(*this)(slice(x, 3, 0, 2 * pairs)), slice(x, 3, 2 * pairs)}, 3);
  // Swapping the halves is a view, so all of this is one kernel.
  const Tensor halves = reshape(x, {x.shape()[0], x.shape()[1], x.shape()[2], 2, pairs});
  return flatten(halves * cosine_ + flip(halves, 3) * signed_sine_, 3);
}

}  // namespace weft::models
