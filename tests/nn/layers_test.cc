#include <weft/nn.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>

#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

using Names = std::vector<std::string>;

Names describe(const auto& module) {
  Names lines;
  for (const auto& [name, variable] : named_variables(module)) {
    lines.push_back(name + " " + to_string(variable.shape()));
  }
  return lines;
}

/// PyTorch draws weights and biases from plus or minus 1 / sqrt(fan_in).
void expect_initial_range(const auto& layer, double fan_in) {
  const double bound = 1 / std::sqrt(fan_in);
  for (const Tensor& values : values_of(layer)) {
    EXPECT_LE(amax(abs(values)).item<double>(), bound * (1 + kF32Epsilon));
    EXPECT_GT(amax(values).item<double>(), 0.9 * bound);
    EXPECT_LT(amin(values).item<double>(), -0.9 * bound);
  }
}

TEST(Layers, HavePyTorchsNamesAndShapes) {
  EXPECT_EQ(describe(nn::Linear(3, 5)), (Names{"weight [5, 3]", "bias [5]"}));
  EXPECT_EQ(describe(nn::Conv2d(3, 5, {2, 4})), (Names{"weight [5, 3, 2, 4]", "bias [5]"}));
  EXPECT_EQ(describe(nn::Linear(3, 5, {.bias = false})), Names{"weight [5, 3]"});
  EXPECT_EQ(describe(nn::Conv2d(3, 5, 1, {.bias = false})), Names{"weight [5, 3, 1, 1]"});
}

TEST(Layers, StartInPyTorchsRange) {
  manual_seed(0);
  expect_initial_range(nn::Linear(25, 400), 25);
  expect_initial_range(nn::Conv2d(3, 400, {2, 4}), 3 * 2 * 4);
}

TEST(Layers, StartTheSameOnlyAfterTheSameSeed) {
  manual_seed(4);
  const nn::Linear first(3, 5);
  EXPECT_FALSE(equal(nn::Linear(3, 5).weight, first.weight));
  manual_seed(4);
  EXPECT_TRUE(same_bits(values_of(nn::Linear(3, 5)), values_of(first)));
}

TEST(Layers, ApplyTheirOperationWithTheirOptions) {
  const Tensor x = noise({2, 3, 9, 9});
  const nn::Linear dense(9, 4);
  const Tensors dense_weights = values_of(dense);
  EXPECT_TRUE(matches(dense(x), linear(x, dense_weights[0], dense_weights[1])));
  const nn::Conv2d conv(3, 4, 3, {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}});
  const Tensors conv_weights = values_of(conv);
  EXPECT_TRUE(matches(conv(x), conv2d(x, conv_weights[0], conv_weights[1],
                                      {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}})));
}

struct Stack {
  std::vector<nn::Linear> layers;
  std::optional<nn::Linear> absent;
  Variable gain{ones({})};
  WEFT_FIELDS(layers, absent, gain)
};

TEST(Modules, NameNestedVariablesByTheirPath) {
  Stack stack;
  stack.layers.emplace_back(1, 2, nn::LinearOptions{.bias = false});
  stack.layers.emplace_back(2, 3);
  EXPECT_EQ(describe(stack), (Names{"layers.0.weight [2, 1]", "layers.1.weight [3, 2]",
                                    "layers.1.bias [3]", "gain []"}));
}

TEST(Modules, LeNetTrainsAsOnTheReference) {
  const Tensor images = noise(LeNet::input_sizes(20));
  const Tensor labels = random_labels(20, kClasses);
  const auto weights_after_a_step = [&](const Device& device) {
    const ScopedDevice scope(device);
    manual_seed(2);
    const LeNet net;
    optim::Sgd sgd(net, {.lr = 1, .momentum = 0.9});
    compile(training_step(net, sgd))(images, labels);
    return values_of(net);
  };
  const Tensors expected = weights_after_a_step(reference_device());
  for (const Device& device : optimized_devices()) {
    const Tensors weights = weights_after_a_step(device);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      // Weights and gradients are below 1, so this is several roundings of either.
      EXPECT_TRUE(matches(weights[i], expected[i], 4 * kF32Epsilon))
          << "variable " << i << " on " << device;
    }
  }
}

}  // namespace
}  // namespace weft::test
