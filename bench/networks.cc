#include "networks.h"

#include <weft/weft.h>

#include <cmath>
#include <concepts>
#include <memory>
#include <optional>
#include <utility>

using namespace weft;

namespace bench {
namespace {

using std::int64_t;

Tensor around(double centre, double radius, const Shape& shape) {
  return uniform(shape, {.low = centre - radius, .high = centre + radius});
}

/// Draws weights that make a layer's outputs `gain` times as large as its inputs. PyTorch's have a
/// gain of 1 / sqrt(3), which would leave a deep network's result to its last biases.
void set_gain(Variable& weight, double gain) {
  const double fan_in = flatten(weight, 1).size(1);
  weight.assign(around(0, gain * std::sqrt(3 / fan_in), weight.shape()));
}

double gain_before(const std::string& activation) {
  return activation == "none" ? 1 : std::sqrt(2.0);
}

Tensor activate(const Tensor& x, const std::string& activation) {
  if (activation == "relu6") return clamp(x, 0, 6);
  return activation == "relu" ? relu(x) : x;
}

template <class Layer, class... Settings>
Tensor through(const std::vector<Layer>& layers, Tensor x, Settings... settings) {
  for (const Layer& layer : layers) x = layer(x, settings...);
  return x;
}

/// A norm's first ones and zeros would hide a runner that skipped its weight or its bias.
template <class Norm>
Norm random_norm(int64_t width) {
  Norm norm(width);
  norm.weight->assign(around(1, 0.2, {width}));
  norm.bias->assign(around(0, 0.1, {width}));
  if constexpr (std::same_as<Norm, nn::BatchNorm>) {
    norm.running_mean.assign(around(0, 0.1, {width}));
    norm.running_var.assign(around(1, 0.3, {width}));
  }
  return norm;
}

std::vector<nn::Linear> make_linears(int64_t features, const std::vector<int64_t>& widths,
                                     nn::Mode mode) {
  std::vector<nn::Linear> linears;
  for (const int64_t width : widths) {
    linears.emplace_back(std::exchange(features, width), width);
    if (mode == nn::eval) set_gain(linears.back().weight, gain_before("relu"));
  }
  return linears;
}

Tensor classify(const std::vector<nn::Linear>& linears, Tensor x) {
  for (std::size_t i = 0; i + 1 < linears.size(); ++i) x = relu(linears[i](x));
  return linears.back()(x);
}

struct ConvUnit {
  ConvUnit(int64_t in_channels, const ConvLayer& described)
      : layer(described),
        conv(in_channels, layer.channels, layer.kernel,
             {.stride = layer.stride,
              .padding = layer.padding,
              .groups = layer.groups,
              .bias = !layer.norm}) {
    if (layer.norm) norm = random_norm<nn::BatchNorm>(layer.channels);
  }

  Tensor operator()(const Tensor& x, nn::Mode mode) const {
    const Tensor y = activate(norm ? (*norm)(conv(x), mode) : conv(x), layer.activation);
    if (layer.pool == 1) return y;
    return max_pool2d(y, layer.pool, {.stride = 2, .padding = (layer.pool - 1) / 2});
  }

  ConvLayer layer;
  nn::Conv2d conv;
  std::optional<nn::BatchNorm> norm;
  WEFT_FIELDS(conv, norm)
};

std::vector<ConvUnit> make_units(int64_t channels, const std::vector<ConvLayer>& layers,
                                 nn::Mode mode) {
  std::vector<ConvUnit> units;
  for (const ConvLayer& layer : layers) {
    units.emplace_back(std::exchange(channels, layer.channels), layer);
    if (mode == nn::eval) set_gain(units.back().conv.weight, gain_before(layer.activation));
  }
  return units;
}

struct ConvBlock {
  ConvBlock(int64_t in_channels, const Block& described, nn::Mode mode)
      : block(described),
        convs(make_units(in_channels, block.convs, mode)),
        shortcut(make_units(in_channels, block.shortcut, mode)) {
    // A quiet branch keeps the sum from doubling in each block.
    if (block.residual) {
      Variable& scale = *convs.back().norm->weight;
      scale.assign(scale * 0.25);
    }
  }

  Tensor operator()(const Tensor& x, nn::Mode mode) const {
    const Tensor y = through(convs, x, mode);
    return activate(block.residual ? y + through(shortcut, x, mode) : y, block.activation);
  }

  Block block;
  std::vector<ConvUnit> convs, shortcut;
  WEFT_FIELDS(convs, shortcut)
};

class Feedforward {
 public:
  Feedforward(const Architecture& net, const Shape& input, nn::Mode mode)
      : averages_(net.averages), mode_(mode) {
    // Tensors are lazy, so passing one through the layers finds their sizes and computes nothing.
    Tensor x = zeros(input);
    convs = make_units(x.size(1), net.convs, mode);
    x = through(convs, x, nn::eval);
    for (const Block& block : net.blocks)
      x = blocks.emplace_back(x.size(1), block, mode)(x, nn::eval);
    linears = make_linears(features_of(x).size(1), net.widths, mode);
  }

  Tensor operator()(const Tensor& x) const {
    return classify(linears, features_of(through(blocks, through(convs, x, mode_), mode_)));
  }

  std::vector<ConvUnit> convs;
  std::vector<ConvBlock> blocks;
  std::vector<nn::Linear> linears;
  WEFT_FIELDS(convs, blocks, linears)

 private:
  Tensor features_of(const Tensor& x) const { return averages_ ? mean(x, {2, 3}) : flatten(x, 1); }

  bool averages_;
  nn::Mode mode_;
};

/// GPT's block is causal and normalizes before each branch. BERT's normalizes after each sum.
struct TransformerBlock {
  TransformerBlock(const Stack& stack, bool like_gpt)
      : heads(stack.heads),
        is_gpt(like_gpt),
        qkv(stack.width, 3 * stack.width),
        out(stack.width, stack.width),
        up(stack.width, 4 * stack.width),
        down(4 * stack.width, stack.width),
        norm1(random_norm<nn::LayerNorm>(stack.width)),
        norm2(random_norm<nn::LayerNorm>(stack.width)) {
    set_gain(qkv.weight, 1);  // Smaller scores would make attention a plain mean.
  }

  Tensor attend(const Tensor& x) const {
    const Tensor parts =
        permute(reshape(qkv(x), {x.size(0), x.size(1), 3, heads, -1}), {2, 0, 3, 1, 4});
    const Tensor mixed = attention(parts[0], parts[1], parts[2], {.causal = is_gpt});
    return out(flatten(transpose(mixed, 1, 2), 2));
  }

  Tensor feed(const Tensor& x) const { return down(gelu(up(x))); }

  Tensor operator()(const Tensor& x) const {
    const Tensor y = is_gpt ? x + attend(norm1(x)) : norm1(x + attend(x));
    return is_gpt ? y + feed(norm2(y)) : norm2(y + feed(y));
  }

  int64_t heads;
  bool is_gpt;
  nn::Linear qkv, out, up, down;
  nn::LayerNorm norm1, norm2;
  WEFT_FIELDS(qkv, out, up, down, norm1, norm2)
};

/// From tokens [batch, length], GPT gives a row of logits for each, and BERT its last states.
struct Transformer {
  Transformer(const Stack& stack, int64_t length, bool is_gpt)
      : tokens(stack.vocabulary, stack.width),
        positions(around(0, 1, {length, stack.width})),
        norm(random_norm<nn::LayerNorm>(stack.width)) {
    for (int i = 0; i < stack.layers; ++i) blocks.emplace_back(stack, is_gpt);
    if (is_gpt) head.emplace(stack.width, stack.vocabulary);
  }

  Tensor operator()(const Tensor& ids) const {
    const Tensor x = tokens(ids) + positions;
    return head ? flatten((*head)(norm(through(blocks, x))), 0, 1) : through(blocks, norm(x));
  }

  nn::Embedding tokens;
  Variable positions;
  nn::LayerNorm norm;
  std::vector<TransformerBlock> blocks;
  std::optional<nn::Linear> head;
  WEFT_FIELDS(tokens, positions, norm, blocks, head)
};

/// From [steps, batch, features], a row of outputs for each step of each sequence.
struct Lstm {
  Lstm(const Architecture& net, int64_t features, nn::Mode lstm_mode)
      : mode(lstm_mode),
        lstm(features, net.stack.width, {.layers = net.stack.layers}),
        linears(make_linears(net.stack.width, net.widths, mode)) {
    if (mode == nn::train) return;
    for (auto& [name, variable] : named_variables(lstm)) {
      if (name.starts_with("weight")) set_gain(variable, name.starts_with("weight_ih") ? 2 : 1);
    }
  }

  Tensor operator()(const Tensor& x) const {
    return classify(linears, flatten(lstm(x, mode).output, 0, 1));
  }

  nn::Mode mode;
  nn::LSTM lstm;
  std::vector<nn::Linear> linears;
  WEFT_FIELDS(lstm, linears)
};

/// From tokens [batch, length], a row of logits for each sequence.
struct Bag {
  Bag(const Architecture& net, nn::Mode mode)
      : tokens(net.stack.vocabulary, net.stack.width),
        linears(make_linears(net.stack.width, net.widths, mode)) {}

  Tensor operator()(const Tensor& ids) const { return classify(linears, mean(tokens(ids), 1)); }

  nn::Embedding tokens;
  std::vector<nn::Linear> linears;
  WEFT_FIELDS(tokens, linears)
};

template <class Module, class... Arguments>
Network network_of(const Arguments&... arguments) {
  const auto module = std::make_shared<const Module>(arguments...);
  return {[module](const Tensor& x) { return (*module)(x); }, named_variables(*module)};
}

}  // namespace

Network make_network(const Workload& workload) {
  const Architecture& net = workload.network;
  const nn::Mode mode = workload.trains() ? nn::train : nn::eval;
  if (net.family == "feedforward") return network_of<Feedforward>(net, workload.input, mode);
  if (net.family == "lstm") return network_of<Lstm>(net, workload.input.back(), mode);
  if (net.family == "bag") return network_of<Bag>(net, mode);
  return network_of<Transformer>(net.stack, workload.input.back(), net.family == "gpt");
}

}  // namespace bench
