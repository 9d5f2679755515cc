#include <weft/grad.h>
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

bool is_all(const Tensor& x, double value) { return all(x == value).item<bool>(); }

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
  EXPECT_EQ(describe(nn::Conv1d(4, 6, 3, {.groups = 2})), (Names{"weight [6, 2, 3]", "bias [6]"}));
  EXPECT_EQ(describe(nn::Conv3d(2, 5, 3)), (Names{"weight [5, 2, 3, 3, 3]", "bias [5]"}));
  EXPECT_EQ(describe(nn::ConvTranspose1d(4, 6, 3)), (Names{"weight [4, 6, 3]", "bias [6]"}));
  EXPECT_EQ(describe(nn::ConvTranspose2d(4, 6, {2, 5}, {.groups = 2})),
            (Names{"weight [4, 3, 2, 5]", "bias [6]"}));
  EXPECT_EQ(describe(nn::ConvTranspose3d(4, 6, 1, {.bias = false})),
            Names{"weight [4, 6, 1, 1, 1]"});
  EXPECT_EQ(describe(nn::Embedding(7, 3)), Names{"weight [7, 3]"});
  EXPECT_EQ(describe(nn::Dropout()), Names{});
}

TEST(Layers, NormsHavePyTorchsNamesAndShapes) {
  EXPECT_EQ(describe(nn::BatchNorm(3)), (Names{"weight [3]", "bias [3]", "running_mean [3]",
                                               "running_var [3]", "num_batches_tracked []"}));
  EXPECT_EQ(describe(nn::BatchNorm(3, {.affine = false})).front(), "running_mean [3]");
  EXPECT_EQ(describe(nn::LayerNorm({2, 3})), (Names{"weight [2, 3]", "bias [2, 3]"}));
  EXPECT_EQ(describe(nn::LayerNorm(3, {.bias = false})), Names{"weight [3]"});
  EXPECT_EQ(describe(nn::LayerNorm(3, {.affine = false})), Names{});
  EXPECT_EQ(describe(nn::RMSNorm(3)), Names{"weight [3]"});
  EXPECT_EQ(describe(nn::GroupNorm(2, 6)), (Names{"weight [6]", "bias [6]"}));
}

TEST(Layers, ForSequencesHavePyTorchsNamesAndShapes) {
  EXPECT_EQ(describe(nn::TransformerEncoderLayer(4, 2, {.feedforward = 6})),
            (Names{"self_attn.in_proj_weight [12, 4]", "self_attn.in_proj_bias [12]",
                   "self_attn.out_proj.weight [4, 4]", "self_attn.out_proj.bias [4]",
                   "linear1.weight [6, 4]", "linear1.bias [6]", "linear2.weight [4, 6]",
                   "linear2.bias [4]", "norm1.weight [4]", "norm1.bias [4]", "norm2.weight [4]",
                   "norm2.bias [4]"}));
  EXPECT_EQ(describe(nn::LSTM(3, 5)), (Names{"weight_ih_l0 [20, 3]", "weight_hh_l0 [20, 5]",
                                             "bias_ih_l0 [20]", "bias_hh_l0 [20]"}));
  EXPECT_EQ(describe(nn::RNN(3, 5, {.bias = false})),
            (Names{"weight_ih_l0 [5, 3]", "weight_hh_l0 [5, 5]"}));
  EXPECT_EQ(describe(nn::GRU(3, 2, {.layers = 2, .bias = false, .bidirectional = true})),
            (Names{"weight_ih_l0 [6, 3]", "weight_hh_l0 [6, 2]", "weight_ih_l0_reverse [6, 3]",
                   "weight_hh_l0_reverse [6, 2]", "weight_ih_l1 [6, 4]", "weight_hh_l1 [6, 2]",
                   "weight_ih_l1_reverse [6, 4]", "weight_hh_l1_reverse [6, 2]"}));
}

TEST(Layers, StartInPyTorchsRange) {
  manual_seed(0);
  expect_initial_range(nn::Linear(25, 400), 25);
  expect_initial_range(nn::Conv2d(3, 400, {2, 4}), 3 * 2 * 4);
  expect_initial_range(nn::Conv1d(6, 400, 5, {.groups = 2}), 3 * 5);
  expect_initial_range(nn::ConvTranspose2d(4, 400, 2, {.groups = 2}), 200 * 2 * 2);
  expect_initial_range(nn::LSTM(3, 64), 64);
}

TEST(Layers, NormsStartAsTheIdentity) {
  const nn::BatchNorm batch(3);
  const nn::LayerNorm layer(3);
  const nn::GroupNorm group(1, 3);
  EXPECT_TRUE(is_all(concat({*batch.weight, batch.running_var, *layer.weight, *group.weight,
                             *nn::RMSNorm(3).weight}),
                     1));
  EXPECT_TRUE(is_all(concat({*batch.bias, batch.running_mean, *layer.bias, *group.bias}), 0));
}

TEST(Layers, EmbeddingAndAttentionStartAsInPyTorch) {
  manual_seed(0);
  EXPECT_TRUE(holds_scalar(stddev(nn::Embedding(100, 100).weight), 1, 0.03));
  const nn::MultiheadAttention layer(64, 4);
  const double xavier = std::sqrt(6.0 / (64 + 192));
  EXPECT_TRUE(holds_scalar(amax(abs(layer.in_proj_weight)), xavier, xavier / 100));
  expect_initial_range(layer.out_proj.weight, 64);
  EXPECT_TRUE(is_all(concat({*layer.in_proj_bias, *layer.out_proj.bias}), 0));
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

TEST(Layers, EmbeddingKeepsItsPaddingRowAtZero) {
  const nn::Embedding layer(3, 1, {.padding_idx = -2});
  EXPECT_TRUE(holds(layer.weight[1], {0}));
  const auto total = [](const nn::Embedding& e) { return sum(e(tensor({0, 1, 2, 2}))); };
  EXPECT_TRUE(holds(grad(total)(layer)["weight"], {3, 1}, {1, 0, 2}));
}

TEST(Layers, BatchNormTracksOnlyInTraining) {
  const nn::BatchNorm layer(1, {.momentum = 0.5});
  const Tensor x = stored({1, 5}, {2, 1});
  EXPECT_TRUE(matches(layer(x, nn::eval), x, 1e-4));
  EXPECT_TRUE(holds(layer(x, nn::train), {2, 1}, {-1, 1}, 1e-5));
  EXPECT_TRUE(holds(layer.running_mean, {1.5}));
  EXPECT_TRUE(holds(layer.running_var, {4.5}));
  EXPECT_TRUE(holds_scalar(layer.num_batches_tracked, 1));
}

TEST(Layers, DropOnlyInTraining) {
  const Tensor x = noise({2, 5, 4});
  const auto expect_noise = [](const auto& forward) {
    EXPECT_TRUE(equal(forward(nn::eval), forward(nn::eval)));
    EXPECT_FALSE(equal(forward(nn::train), forward(nn::train)));
  };
  const nn::MultiheadAttention attend(4, 2, {.dropout = 0.5});
  const nn::TransformerEncoderLayer block(4, 2, {.feedforward = 6, .dropout = 0.5});
  const nn::GRU deep(4, 3, {.layers = 2, .dropout = 0.5}), shallow(4, 3, {.dropout = 0.5});
  expect_noise([&](nn::Mode mode) { return nn::Dropout(0.5)(x, mode); });
  expect_noise([&](nn::Mode mode) { return attend(x, mode); });
  expect_noise([&](nn::Mode mode) { return block(x, mode); });
  expect_noise([&](nn::Mode mode) { return deep(x, mode).output; });
  EXPECT_TRUE(equal(shallow(x, nn::train).output, shallow(x, nn::eval).output));
}

TEST(Layers, AttentionDropsWeightsAfterTheSoftmax) {
  // With equal scores and these values, the result is the weights themselves.
  const Tensor q = zeros({64, 2});
  const Tensor weights = attention(q, zeros({8, 2}), eye(8), {.dropout = 0.5});
  EXPECT_TRUE(all((weights == 0) | (weights == 0.25)).item<bool>());
  EXPECT_TRUE(holds_scalar(mean(weights), 0.125, 0.03));
}

TEST(Layers, RecurrentOnesGoOnFromTheirLastState) {
  const nn::LSTM layer(3, 4, {.layers = 2, .batch_first = true});
  const Tensor x = noise({2, 5, 3});
  const nn::LstmResult whole = layer(x, nn::eval), start = layer(narrow(x, 1, 0, 2), nn::eval);
  const nn::LstmResult rest = layer(narrow(x, 1, 2, 3), nn::eval, start.hidden, start.cell);
  EXPECT_TRUE(matches(concat({start.output, rest.output}, 1), whole.output, kFewRoundings));
  EXPECT_TRUE(matches(rest.hidden, whole.hidden, kFewRoundings));
  EXPECT_TRUE(matches(rest.cell, whole.cell, kFewRoundings));
}

TEST(Layers, ForSequencesTakeNamedSizes) {
  const nn::GRU recurrent(4, 2, {.batch_first = true, .bidirectional = true});
  const nn::TransformerEncoderLayer block(4, 2, {.feedforward = 6, .rotary_base = 100});
  const auto forward = [&](const Tensor& x) {
    return recurrent(block(x, nn::eval, {.causal = true}), nn::eval).hidden;
  };
  const Tensor x = noise({3, 5, 4});
  EXPECT_TRUE(matches(compile(forward, {{DType::f32, {"batch", "length", 4}}})(x), forward(x),
                      kFewRoundings));
}

TEST(Layers, RefuseBadSettings) {
  EXPECT_TRUE(fails([] { nn::Linear(-1, 2); }, {"Linear", "[2, -1]"}));
  EXPECT_TRUE(fails([] { nn::Conv2d(3, 4, 1, {.groups = 2}); }, {"Conv2d", "3 and 4", "2 groups"}));
  EXPECT_TRUE(fails([] { nn::ConvTranspose3d(1, 1, {2, 2}); }, {"ConvTranspose3d", "(2, 2)"}));
  EXPECT_TRUE(
      fails([] { nn::Embedding(3, 2, {.padding_idx = 3}); }, {"Embedding", "padding_idx 3"}));
  EXPECT_TRUE(fails([] { nn::Dropout(1.5); }, {"Dropout", "1.5"}));
  EXPECT_TRUE(fails([] { nn::BatchNorm(-2); }, {"BatchNorm", "[-2]"}));
  EXPECT_TRUE(fails([] { nn::GroupNorm(4, 6); }, {"GroupNorm", "6 channels", "4 groups"}));
  EXPECT_TRUE(fails([] { nn::MultiheadAttention(6, 4); }, {"MultiheadAttention", "6", "4 heads"}));
  EXPECT_TRUE(fails([] { nn::GRU(2, 0); }, {"GRU", "unit"}));
}

TEST(Layers, RefuseBadInput) {
  const nn::Embedding table(3, 2);
  EXPECT_TRUE(fails([&] { eval(table(tensor({-1}))); }, {"Embedding", "-1", "3"}));
  EXPECT_TRUE(fails([&] { eval(table(tensor({7}))); }, {"Embedding", "7", "3"}));
  EXPECT_TRUE(fails([&] { table(floats({1})); }, {"Embedding", "f32"}));
  const Tensor x = zeros({2, 3, 4});
  const nn::MultiheadAttention attend(4, 2);
  EXPECT_TRUE(fails([&] { attend(x[0], nn::eval); }, {"MultiheadAttention", "[3, 4]"}));
  EXPECT_TRUE(
      fails([&] { attend(x, nn::eval, {.mask = zeros({2, 3, 3})}); }, {"[2, 3, 3]", "four axes"}));
  EXPECT_TRUE(fails([&] { attend(x, nn::train, {.dropout = 0.5}); }, {"dropout", "constructor"}));
  const nn::RNN recurrent(4, 5);
  EXPECT_TRUE(fails([&] { recurrent(x[0], nn::eval); }, {"RNN", "[3, 4]"}));
  EXPECT_TRUE(
      fails([&] { recurrent(x, nn::eval, zeros({3, 5})); }, {"RNN", "[3, 5]", "[1, 3, 5]"}));
  EXPECT_TRUE(fails([&] { recurrent(zeros({2, 3, 7}), nn::eval); }, {"RNN", "7"}));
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
