#include "workloads.h"

#include <stdexcept>
#include <utility>

namespace bench {
namespace {

using std::int64_t;

ConvLayer normed(int64_t channels, int64_t kernel, const char* activation, int64_t stride = 1) {
  return {.channels = channels,
          .kernel = kernel,
          .padding = kernel / 2,
          .stride = stride,
          .norm = true,
          .activation = activation};
}

std::vector<ConvLayer> basic_branch(int64_t width, int64_t stride) {
  return {normed(width, 3, "relu", stride), normed(width, 3, "none")};
}

std::vector<ConvLayer> bottleneck_branch(int64_t width, int64_t stride) {
  return {normed(width, 1, "relu"), normed(width, 3, "relu", stride), normed(4 * width, 1, "none")};
}

Block residual(std::vector<ConvLayer> branch) {
  return {.convs = std::move(branch), .residual = true, .activation = "relu"};
}

Architecture tower(int blocks, int64_t channels) {
  Architecture net{.convs = {{channels, 3, 1}}, .widths = {64}};
  net.blocks.assign(blocks, residual(basic_branch(channels, 1)));
  net.blocks.push_back({.convs = {{2, 1}}});
  return net;
}

Architecture resnet(decltype(basic_branch) branch, const std::vector<int>& stage_depths) {
  Architecture net{.convs = {normed(64, 7, "relu", 2)}, .averages = true, .widths = {1000}};
  net.convs[0].pool = 3;
  int64_t channels = 64;
  for (std::size_t stage = 0; stage < stage_depths.size(); ++stage) {
    for (int i = 0; i < stage_depths[stage]; ++i) {
      const int64_t stride = stage > 0 && i == 0 ? 2 : 1;
      Block block = residual(branch(64 << stage, stride));
      const int64_t before = std::exchange(channels, block.convs.back().channels);
      if (channels != before) block.shortcut = {normed(channels, 1, "none", stride)};
      net.blocks.push_back(std::move(block));
    }
  }
  return net;
}

Block inverted_residual(int64_t in, int64_t hidden, int64_t out, int64_t stride) {
  ConvLayer depthwise = normed(hidden, 3, "relu6", stride);
  depthwise.groups = hidden;
  Block block{.convs = {depthwise, normed(out, 1, "none")}, .residual = stride == 1 && in == out};
  if (hidden != in) block.convs.insert(block.convs.begin(), normed(hidden, 1, "relu6"));
  return block;
}

struct MobileStage {
  int64_t expansion, channels, blocks, stride;
};

Architecture mobilenet(const ConvLayer& stem, const std::vector<MobileStage>& stages,
                       int64_t features, int64_t classes) {
  Architecture net{.convs = {stem}, .averages = true, .widths = {classes}};
  int64_t in = stem.channels;
  for (const auto& [expansion, out, blocks, stride] : stages) {
    for (int i = 0; i < blocks; ++i, in = out) {
      net.blocks.push_back(inverted_residual(in, expansion * in, out, i == 0 ? stride : 1));
    }
  }
  net.blocks.push_back({.convs = {normed(features, 1, "relu6")}});
  return net;
}

Architecture mobilenet_v2() {
  const std::vector<MobileStage> stages{{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                                        {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
  return mobilenet(normed(32, 3, "relu6", 2), stages, 1280, 1000);
}

Architecture small_mobilenet() {
  const std::vector<MobileStage> stages{{1, 16, 1, 1}, {4, 24, 2, 2}, {4, 32, 2, 2}, {4, 64, 1, 2}};
  return mobilenet(normed(16, 3, "relu6"), stages, 256, 10);
}

Architecture lstm(int64_t layers, int64_t units, int64_t outputs) {
  return {.family = "lstm", .widths = {outputs}, .stack = {layers, units}};
}

Architecture gpt(int64_t layers, int64_t width, int64_t heads) {
  return {.family = "gpt", .stack = {layers, width, heads, 256}};
}

}  // namespace

std::vector<Workload> workloads() {
  const Update infer, sgd{"sgd", 0.01, 0.9}, adamw{"adamw", 0.001, 0};
  const std::vector<std::string> cpu{"cpu"}, gpu{"gpu"}, both{"cpu", "gpu"};
  constexpr bool kUntuned = true;

  const Architecture mlp{.widths = {256, 128, 10}};
  const Architecture lenet{.convs = {{6, 5, 0, 2}, {16, 5, 0, 2}}, .widths = {128, 84, 10}};
  const Architecture convnet{.convs = {{32, 3, 1, 2}, {64, 3, 1, 2}, {64, 3, 1, 1}},
                             .widths = {100, 10}};
  const Architecture resnet18 = resnet(basic_branch, {2, 2, 2, 2});
  const Architecture minilm{.family = "bert", .stack = {6, 384, 12, 30522}};
  const Architecture bag{
      .family = "bag", .widths = {128, 10}, .stack = {.width = 64, .vocabulary = 50000}};
  return {
      {"mlp-b1", {1, 784}, mlp, infer, gpu},
      {"lenet5-b1", {1, 1, 28, 28}, lenet, infer, gpu},
      {"lenet5-b1000", {1000, 1, 28, 28}, lenet, infer, gpu},
      {"tower8x64-b1", {1, 16, 8, 8}, tower(8, 64), infer, gpu},
      {"tower16x128-b64", {64, 16, 8, 8}, tower(16, 128), infer, gpu},
      {"resnet18-b1", {1, 3, 224, 224}, resnet18, infer, gpu},
      {"resnet18-b16", {16, 3, 224, 224}, resnet18, infer, gpu},
      {"resnet50-b1", {1, 3, 224, 224}, resnet(bottleneck_branch, {3, 4, 6, 3}), infer, gpu},
      {"mobilenetv2-b1", {1, 3, 224, 224}, mobilenet_v2(), infer, gpu},
      {"minilm-s16", {1, 16}, minilm, infer, gpu},
      {"minilm-b8-s128", {8, 128}, minilm, infer, gpu},
      {"lstm40-s64", {64, 1, 1}, lstm(2, 40, 1), infer, gpu},

      {"lenet5-b100", {100, 1, 28, 28}, lenet, sgd, both},
      {"mlp-b128", {128, 784}, mlp, adamw, both},
      {"tower8x64-b64", {64, 16, 8, 8}, tower(8, 64), sgd, both},
      {"gpt4x128-b16", {16, 64}, gpt(4, 128, 4), adamw, both},

      {"resnet50-b16", {16, 3, 224, 224}, resnet(bottleneck_branch, {3, 4, 6, 3}), sgd, {"memory"}},
      {"gpt12x384-b16", {16, 256}, gpt(12, 384, 6), adamw, {"memory"}},

      {"lenet5-b37", {37, 1, 28, 28}, lenet, sgd, cpu, kUntuned},
      {"convnet-b50", {50, 3, 32, 32}, convnet, sgd, cpu, kUntuned},
      {"mlp-deep-b200", {200, 300}, {.widths = {500, 500, 500, 500, 40}}, adamw, cpu, kUntuned},
      {"mlp-tiny-b32", {32, 20}, {.widths = {48, 48, 3}}, adamw, cpu, kUntuned},
      {"resnet34-b5", {5, 3, 224, 224}, resnet(basic_branch, {3, 4, 6, 3}), infer, gpu, kUntuned},
      {"minilm-b3-s50", {3, 50}, minilm, infer, gpu, kUntuned},
      {"tower5x96-b24", {24, 16, 8, 8}, tower(5, 96), sgd, both, kUntuned},
      {"gpt3x192-b10", {10, 80}, gpt(3, 192, 4), adamw, both, kUntuned},
      {"lstm2x128-b32", {50, 32, 40}, lstm(2, 128, 10), adamw, cpu, kUntuned},
      {"depthwise-b32", {32, 3, 32, 32}, small_mobilenet(), sgd, cpu, kUntuned},
      {"embedding-b256", {256, 32}, bag, adamw, cpu, kUntuned},
      {"policy-b64", {64, 8}, {.widths = {64, 64, 4}}, adamw, cpu, kUntuned},
      {"mobilenetv2-b12", {12, 3, 160, 160}, mobilenet_v2(), sgd, {"memory"}, kUntuned},
      {"gpt12x128-b6", {6, 500}, gpt(12, 128, 4), adamw, {"memory"}, kUntuned},
  };
}

Workload find_workload(const std::string& name) {
  std::string names;
  for (const Workload& workload : workloads()) {
    if (workload.name == name) return workload;
    names += " " + workload.name;
  }
  throw std::runtime_error("name one of these workloads:" + names);
}

}  // namespace bench
