#include <gmock/gmock.h>
#include <weft/graph.h>
#include <weft/ops.h>

#include <algorithm>

#include "support/checks.h"
#include "support/models.h"
#include "support/spelled_out.h"

namespace weft::test {
namespace {

using Kinds = std::vector<std::string>;
using X = const Tensor&;
using In = std::span<const Tensor>;

class Plans : public testing::Test {
 protected:
  static PlanSummary plan(const std::vector<Shape>& shapes, Graph::Body body) {
    std::vector<TensorType> types(shapes.size());
    for (std::size_t i = 0; i < shapes.size(); ++i) types[i].shape = shapes[i];
    return Graph(types, body).plan();
  }

  static testing::AssertionResult runs_as(const PlanSummary& summary, const Kinds& kinds) {
    if (summary.kernels == kinds) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the plan is\n" << summary.text;
  }

  /// The plan of an update to some [300, 200] parameters, given their gradients.
  template <class Optimizer>
  static PlanSummary plan_update(std::size_t count, const auto& options) {
    std::vector<Variable> parameters;
    while (parameters.size() < count) parameters.emplace_back(noise({300, 200}));
    Optimizer optimizer(parameters, options);
    return plan(std::vector<Shape>(count, {300, 200}), [&](In x) {
      Gradients gradients;
      for (std::size_t i = 0; i < count; ++i) {
        gradients.entries.push_back({std::to_string(i), parameters[i].share(), x[i]});
      }
      optimizer.update(gradients);
      return Tensors();
    });
  }

  /// The memory for a map between two running sums, which cannot take it in. Its first operand is a
  /// temporary that dies there, and its second an input.
  static std::size_t memory_around(Tensor (*map)(X temporary, X input)) {
    const PlanSummary summary = plan(
        {{8, 64}, {8, 64}}, [&](In x) { return Tensors{cumsum(map(cumsum(x[0], 0), x[1]), 0)}; });
    return summary.arena_bytes + summary.thread_bytes;
  }

  static PlanSummary plan_lenet_step() {
    const LeNet net;
    optim::Sgd sgd(net, {.lr = 0.05, .momentum = 0.9});
    return trace(training_step(net, sgd),
                 {{DType::f32, LeNet::input_sizes(100)}, {DType::i64, {100}}})
        .plan();
  }

 private:
  ScopedDevice device_{{"cpu"}};
};

TEST_F(Plans, AnElementwiseChainIsOneKernel) {
  const auto chain = [](In x) { return Tensors{relu(exp(x[0] * 2) - x[1]) / sqrt(abs(x[0]) + 1)}; };
  const PlanSummary summary = plan({{64, 100}, {100}}, chain);
  EXPECT_TRUE(runs_as(summary, {"map"}));
  EXPECT_EQ(summary.arena_bytes, 0U);
}

TEST_F(Plans, SoIsOneWithSeveralOutputs) {
  const auto chain = [](In x) {
    const Tensor shared = exp(x[0]);
    return Tensors{shared + 1, shared, shared > x[1]};
  };
  EXPECT_TRUE(runs_as(plan({{500}, {500}}, chain), {"map"}));
}

TEST_F(Plans, ViewsFeedAKernelUncopied) {
  const auto transposed = [](In x) { return Tensors{transpose(x[0]) + x[1]}; };
  EXPECT_TRUE(runs_as(plan({{30, 20}, {30}}, transposed), {"map"}));
  const auto sliced = [](In x) { return Tensors{slice(x[0], 1, {}, {}, -2) * slice(x[0], 1, 10)}; };
  EXPECT_TRUE(runs_as(plan({{30, 20}}, sliced), {"map"}));
  const auto broadcast = [](In x) { return Tensors{sum(broadcast_to(x[0], {30, 20}), 1)}; };
  EXPECT_TRUE(runs_as(plan({{20}}, broadcast), {"sum"}));
  const auto product = [](In x) { return Tensors{matmul(transpose(x[0]), slice(x[0], 1, 5))}; };
  EXPECT_TRUE(runs_as(plan({{30, 20}}, product), {"matmul"}));
}

TEST_F(Plans, AReductionTakesInTheMapBeforeIt) {
  const auto squares = [](In x) { return Tensors{sum(square(x[0]))}; };
  EXPECT_TRUE(runs_as(plan({{30, 20}}, squares), {"sum"}));
}

TEST_F(Plans, ASumOfPowersNeedsNoTemporary) {
  const PlanSummary summary = plan({{30, 20}}, [](In x) { return Tensors{sum(pow(x[0], 2))}; });
  EXPECT_TRUE(runs_as(summary, {"sum"}));
  EXPECT_EQ(summary.arena_bytes + summary.thread_bytes, 0U);
}

TEST_F(Plans, AComplexProductOfInterleavedPairsIsOneKernel) {
  const auto product = [](In x) { return Tensors{spelled::complex_product(x[0], x[1])}; };
  const PlanSummary summary = plan({{8, 64}, {8, 64}}, product);
  EXPECT_TRUE(runs_as(summary, {"map"}));
  EXPECT_EQ(summary.arena_bytes, 0U);
}

TEST_F(Plans, AMatmulTakesInTheMapAfterIt) {
  const auto layer = [](In x) { return Tensors{relu(matmul(x[0], x[1]) + x[2])}; };
  EXPECT_TRUE(runs_as(plan({{32, 20}, {20, 50}, {50}}, layer), {"matmul"}));
}

TEST_F(Plans, AConvolutionTakesInItsResidualAndRelu) {
  const auto block = [](In x) {
    const Tensor y = conv2d(x[0], x[1]);
    return Tensors{relu(conv2d(y, x[1], x[2], {.padding = 1}) + y)};
  };
  const PlanSummary summary = plan({{2, 16, 8, 8}, {16, 16, 3, 3}, {16}}, block);
  EXPECT_THAT(summary.text, testing::HasSubstr("conv add add relu"));
}

TEST_F(Plans, AnSgdUpdateIsOneMapForEachParameter) {
  const optim::SgdOptions options{.momentum = 0.9, .weight_decay = 0.1};
  const PlanSummary summary = plan_update<optim::Sgd>(3, options);
  EXPECT_LE(summary.kernels.size(), 3U + 1) << summary.text;  // One more may convert the rate.
  EXPECT_LT(summary.arena_bytes, 1000U) << summary.text;
}

TEST_F(Plans, AnAdamWUpdateIsOneLargeMapForEachParameter) {
  const PlanSummary summary = plan_update<optim::AdamW>(3, optim::AdamWOptions());
  // Each parameter also has a step count, which takes a map over scalars.
  EXPECT_LE(summary.kernels.size(), (2U * 3) + 1) << summary.text;
  EXPECT_LT(summary.arena_bytes, 2000U) << summary.text;
}

TEST_F(Plans, ALeNetStepSlicesItsBatch) { EXPECT_GE(plan_lenet_step().sliced_regions, 1); }

TEST_F(Plans, ALeNetStepComputesNoGradientForItsImages) {
  const Kinds kernels = plan_lenet_step().kernels;
  EXPECT_EQ(std::ranges::count(kernels, "conv"), 2);
  EXPECT_EQ(std::ranges::count(kernels, "conv_weight_grad"), 2);
  EXPECT_EQ(std::ranges::count(kernels, "conv_input_grad"), 1);
}

TEST_F(Plans, ADeepChainReusesItsArena) {
  const auto memory_for = [](int depth) {
    const PlanSummary summary = plan({{64, 64}, {64, 64}}, [&](In x) {
      Tensor y = x[0];
      for (int layer = 0; layer < depth; ++layer) y = relu(matmul(y, x[1]));
      return Tensors{y};
    });
    return summary.arena_bytes + summary.thread_bytes;
  };
  EXPECT_GT(memory_for(4), 0U);
  EXPECT_LE(memory_for(20), memory_for(4));
}

TEST_F(Plans, AMapOverwritesADeadTemporaryThatItWalksAlike) {
  const std::size_t one_buffer = memory_around([](X x, X) { return x; });
  EXPECT_EQ(memory_around([](X x, X) { return sin(x) + 1; }), one_buffer);
  EXPECT_EQ(memory_around([](X x, X) { return x + x; }), one_buffer);
  EXPECT_EQ(memory_around([](X x, X y) { return x + flip(y); }), one_buffer);
}

TEST_F(Plans, AMapThatAlsoReadsATemporaryBackwardsGetsItsOwnBuffer) {
  EXPECT_GT(memory_around([](X x, X) { return x + flip(x); }),
            memory_around([](X x, X) { return x; }));
}

TEST_F(Plans, TheReferenceFusesNothing) {
  const ScopedDevice scope(reference_device());
  EXPECT_TRUE(runs_as(plan({{5}}, [](In x) { return Tensors{log(exp(x[0]))}; }), {"map", "map"}));
}

}  // namespace
}  // namespace weft::test
