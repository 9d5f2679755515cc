#pragma once

// The training workloads. The peers build their networks from the JSON form of this same table.

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace bench {

/// A convolution, relu, and max pooling over a window of `pool` unless that is 1.
struct ConvLayer {
  std::int64_t channels, kernel, padding, pool;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConvLayer, channels, kernel, padding, pool)

/// "sgd" with this momentum, or "adamw" with PyTorch's defaults.
struct Update {
  std::string kind;
  double lr, momentum;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Update, kind, lr, momentum)

struct Workload {
  std::string name;
  /// The shape of a batch.
  std::vector<std::int64_t> input;
  std::vector<ConvLayer> convs;
  /// The linear layers' outputs, with relu between them. The last is the number of classes.
  std::vector<std::int64_t> widths;
  Update update;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Workload, name, input, convs, widths, update)

inline std::vector<Workload> workloads() {
  const Update sgd{"sgd", 0.01, 0.9}, adamw{"adamw", 0.001, 0};
  const std::vector<ConvLayer> lenet{{6, 5, 0, 2}, {16, 5, 0, 2}};
  const std::vector<ConvLayer> padded{{32, 3, 1, 2}, {64, 3, 1, 2}, {64, 3, 1, 1}};
  return {
      {"lenet5-b100", {100, 1, 28, 28}, lenet, {128, 84, 10}, sgd},
      {"mlp-b128", {128, 784}, {}, {256, 128, 10}, adamw},
      // Tune nothing to the rest: they show whether the speed carries over to other sizes.
      {"lenet5-b37", {37, 1, 28, 28}, lenet, {128, 84, 10}, sgd},
      {"convnet-b50", {50, 3, 32, 32}, padded, {100, 10}, sgd},
      {"mlp-deep-b200", {200, 300}, {}, {500, 500, 500, 500, 40}, adamw},
      {"mlp-tiny-b32", {32, 20}, {}, {48, 48, 3}, adamw},
  };
}

}  // namespace bench
