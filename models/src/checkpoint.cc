#include "checkpoint.h"

#include <fmt/ranges.h>
#include <weft/device.h>
#include <weft/nn/layers.h>
#include <weft/ops.h>

#include <algorithm>
#include <utility>

namespace weft::models {
namespace {

std::string plain_name(std::string name) {
  for (const std::string_view prefix : {"model.", "transformer.", "bert.", "vit.", "resnet."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  // TensorFlow's names live on in the first BERT checkpoints.
  if (name.ends_with(".gamma")) return name.substr(0, name.rfind('.')) + ".weight";
  if (name.ends_with(".beta")) return name.substr(0, name.rfind('.')) + ".bias";
  return name;
}

std::vector<std::string> labels_for(std::int64_t classes, const std::optional<Config>& names) {
  std::vector<std::string> labels;
  for (std::int64_t i = 0; i < classes; ++i) {
    const std::string number = std::to_string(i);
    labels.push_back(names ? (*names)[number].text(number) : number);
  }
  return labels;
}

}  // namespace

Checkpoint::Checkpoint(const std::string& folder, std::initializer_list<std::string_view> types,
                       Weights weights)
    : config(folder, "config.json"),
      type(config["model_type"].text()),
      folder_(folder),
      weights_(weights) {
  if (std::ranges::find(types, type) == types.end())
    config["model_type"].refuse(fmt::format("{} for this kind of model", fmt::join(types, ", ")));
  config["quantization_config"].require("null");
  config["add_cross_attention"].require("false");
}

TensorMap& Checkpoint::tensors() {
  if (tensors_) return *tensors_;
  TensorMap renamed;
  for (auto& [name, tensor] : load_tensors(folder_)) {
    if (!renamed.emplace(plain_name(name), std::move(tensor)).second)
      fail(fmt::format("has two weights that stand for \"{}\"", plain_name(name)));
  }
  return tensors_.emplace(std::move(renamed));
}

Tensor Checkpoint::take(const std::string& name, const Shape& shape) {
  const auto found = tensors().extract(name);
  if (!found) fail(fmt::format("lacks the weight \"{}\"", name));
  const Tensor& stored = found.mapped();
  if (stored.shape() != shape || !is_floating(stored.dtype()))
    fail(fmt::format("the weight \"{}\" is {}, but config.json asks for floats {}", name,
                     to_string(stored.type()), to_string(shape)));
  return stored;
}

Variable Checkpoint::variable(const std::string& name, const Shape& shape) {
  return Variable(cast(take(name, shape), DType::f32));
}

void Checkpoint::split_if_present(const std::string& layer, std::int64_t in,
                                  const std::vector<std::pair<std::string, std::int64_t>>& parts) {
  if (!has(layer + ".weight")) return;
  std::int64_t rows = 0, first = 0;
  for (const auto& part : parts) rows += part.second;
  const Tensor joined = take(layer + ".weight", {rows, in});
  for (const auto& [name, count] : parts)
    tensors()[name + ".weight"] = narrow(joined, 0, std::exchange(first, first + count), count);
}

LayerNorm Checkpoint::layer_norm(const std::string& layer, std::int64_t width, double eps) {
  return {variable(layer + ".weight", {width}), variable(layer + ".bias", {width}), eps};
}

Dense Checkpoint::dense(const std::string& layer, std::int64_t in, std::int64_t out,
                        bool has_bias) {
  Tensor weight = take(layer + ".weight", {out, in});
  return dense(std::move(weight), has_bias ? take(layer + ".bias", {out}) : Tensor());
}

Dense Checkpoint::table(const std::string& layer, std::int64_t rows, std::int64_t width) {
  return dense(take(layer + ".weight", {rows, width}), {}, true);
}

Dense Checkpoint::dense(Tensor weight, const Tensor& bias, bool is_table) const {
  Dense layer;
  const Tensor wide_bias = bias.defined() ? cast(bias, DType::f32) : bias;
  if (weights_ == Weights::int8 || weights_ == Weights::int4) {
    // The last states have outliers, which magnify a head's errors: 4 bits there ruin GPT-2.
    layer.quantized.emplace(weight, wide_bias, weights_ == Weights::int8 || is_table ? 8 : 4);
  } else {
    const bool is_narrow =
        weights_ == Weights::bf16 || (weights_ == Weights::stored && weight.dtype() == DType::bf16);
    layer.weight.emplace(cast(weight, is_narrow ? DType::bf16 : DType::f32));
    if (bias.defined()) layer.bias.emplace(wide_bias);
  }
  // Otherwise the pool would keep each stored matrix beside its converted one.
  weight = {};
  release_caches();
  return layer;
}

std::optional<Dense> Checkpoint::language_head(const std::string& embeddings, std::int64_t width,
                                               bool is_tied_by_default) {
  const bool is_tied = config["tie_word_embeddings"].flag(is_tied_by_default);
  const std::string table_name = embeddings + ".weight";
  if (is_tied && !has("lm_head.weight")) return std::nullopt;
  Tensor weight = take("lm_head.weight", {config["vocab_size"].size(), width});
  // A tied matrix may be stored under either name, or both.
  if (is_tied && equal(tensors().emplace(table_name, weight).first->second, weight))
    return std::nullopt;
  return dense(std::move(weight), {}, true);
}

Head Checkpoint::head(const std::string& layer, std::int64_t width, const HeadOptions& options) {
  const std::string weight = layer + ".weight", bias = layer + ".bias";
  if (options.classes) {
    if (*options.classes < 1) fail(fmt::format("a head cannot have {} classes", *options.classes));
    nn::Linear fresh(width, *options.classes, {.bias = false});
    return {std::move(fresh.weight), Variable(zeros({*options.classes})),
            labels_for(*options.classes, std::nullopt)};
  }
  if (!has(bias)) fail("has no classifier; ask for a new one with the option `classes`");
  const std::int64_t classes = tensors().at(bias).numel();
  return {variable(weight, {classes, width}), variable(bias, {classes}),
          labels_for(classes, config["id2label"])};
}

void Checkpoint::finish(std::initializer_list<std::string_view> unused) {
  for (const auto& entry : tensors()) {
    const auto is_in_name = [&](auto part) { return entry.first.find(part) != std::string::npos; };
    if (std::ranges::none_of(unused, is_in_name))
      fail(fmt::format("the weight \"{}\" has no place in the {} that config.json describes",
                       entry.first, type));
  }
  tensors().clear();
  release_caches();
}

void Checkpoint::fail(const std::string& problem) const { throw Error(folder_ + ": " + problem); }

Activation activation_named(const Config& setting, const std::string& fallback) {
  const std::string name = setting.text(fallback);
  if (name == "relu") return relu;
  if (name == "silu" || name == "swish") return silu;
  if (name == "gelu") return [](const Tensor& x) { return gelu(x); };
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh")
    return [](const Tensor& x) { return gelu(x, {.tanh = true}); };
  setting.refuse("relu, silu, swish, gelu, gelu_new, gelu_fast and gelu_pytorch_tanh");
}

std::int64_t head_count(const Config& setting, std::int64_t width) {
  if (width % setting.size() != 0)
    setting.fail(fmt::format("is {}, which does not divide {}", setting.size(), width));
  return setting.size();
}

}  // namespace weft::models
