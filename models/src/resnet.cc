// "Deep Residual Learning for Image Recognition", He et al., 2015.

#include <weft/models/resnet.h>
#include <weft/ops.h>

#include "checkpoint.h"

namespace weft::models {
namespace {

using std::int64_t;

struct ConvSizes {
  int64_t in, out, window, stride;
};

ResNet::Conv read_conv(Checkpoint& from, const std::string& at, const ConvSizes& sizes) {
  const auto [in, out, window, stride] = sizes;
  ResNet::Conv conv{from.variable(at + "convolution.weight", {out, in, window, window}),
                    nn::BatchNorm(out), stride};
  for (auto& [name, variable] : named_variables(conv.norm)) {
    if (is_floating(variable.dtype()))
      variable.reset(from.variable(fmt::format("{}normalization.{}", at, name), {out}));
  }
  return conv;
}

std::vector<ConvSizes> path_of(const Config& config, int64_t in, int64_t out, int64_t stride) {
  if (config["layer_type"].text("bottleneck") == "basic")
    return {{in, out, 3, stride}, {out, out, 3, 1}};
  config["layer_type"].require("\"bottleneck\"");
  // The paper takes its stride in the first convolution, and most checkpoints in the second.
  const int64_t first = config["downsample_in_bottleneck"].flag(false) ? stride : 1;
  const int64_t neck = out / 4;
  return {{in, neck, 1, first}, {neck, neck, 3, stride / first}, {neck, out, 1, 1}};
}

ResNet::Block read_block(Checkpoint& from, const std::string& at, int64_t in, int64_t out,
                         int64_t stride) {
  ResNet::Block block;
  for (const ConvSizes& sizes : path_of(from.config, in, out, stride))
    block.path.push_back(read_conv(from, fmt::format("{}layer.{}.", at, block.path.size()), sizes));
  if (in != out || stride != 1)
    block.shortcut = read_conv(from, at + "shortcut.", {in, out, 1, stride});
  return block;
}

std::vector<std::vector<ResNet::Block>> read_stages(Checkpoint& from, int64_t channels) {
  const Config& config = from.config;
  config["hidden_act"].require("\"relu\"");
  const std::vector<Config> widths = config["hidden_sizes"].list(),
                            depths = config["depths"].list();
  if (widths.empty() || widths.size() != depths.size())
    config["depths"].fail("and hidden_sizes must have one number for each stage");
  std::vector<std::vector<ResNet::Block>> stages(widths.size());
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    const bool shrinks = stage > 0 || config["downsample_in_first_stage"].flag(false);
    for (int64_t i = 0; i < depths[stage].size(); ++i) {
      const std::string at = fmt::format("encoder.stages.{}.layers.{}.", stage, i);
      const int64_t out = widths[stage].size();
      stages[stage].push_back(read_block(from, at, channels, out, shrinks && i == 0 ? 2 : 1));
      channels = out;
    }
  }
  return stages;
}

}  // namespace

ResNet::ResNet(const std::string& folder, const HeadOptions& options)
    : ResNet(Checkpoint(folder, {"resnet"}), options) {}

ResNet::ResNet(Checkpoint&& checkpoint, const HeadOptions& options)
    : stem(read_conv(checkpoint, "embedder.embedder.",
                     {checkpoint.config["num_channels"].size(3),
                      checkpoint.config["embedding_size"].size(64), 7, 2})),
      stages(read_stages(checkpoint, stem.weight.shape()[0].value())),
      classifier(checkpoint.head("classifier.1",
                                 checkpoint.config["hidden_sizes"].list().back().size(), options)) {
  checkpoint.finish({"num_batches_tracked", "classifier."});
}

Tensor ResNet::Conv::operator()(const Tensor& x, nn::Mode mode) const {
  const int64_t window = weight.shape()[2].value();
  return norm(conv2d(x, weight, {}, {.stride = stride, .padding = window / 2}), mode);
}

Tensor ResNet::Block::operator()(const Tensor& x, nn::Mode mode) const {
  Tensor y = path[0](x, mode);
  for (std::size_t i = 1; i < path.size(); ++i) y = path[i](relu(y), mode);
  return relu(y + (shortcut ? (*shortcut)(x, mode) : x));
}

Tensor ResNet::features(const Tensor& images, nn::Mode mode) const {
  Tensor x = max_pool2d(relu(stem(images, mode)), 3, {.stride = 2, .padding = 1});
  for (const std::vector<Block>& stage : stages) {
    for (const Block& block : stage) x = block(x, mode);
  }
  return mean(x, {2, 3});
}

Tensor ResNet::operator()(const Tensor& images, nn::Mode mode) const {
  return classifier(features(images, mode));
}

}  // namespace weft::models
