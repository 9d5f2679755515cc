#include <weft/compile.h>
#include <weft/grad.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <sstream>
#include <tuple>

#include "support/cases.h"
#include "support/checks.h"

namespace weft::test {
namespace {

using In = const Tensors&;

/// The gradients of the sum of the function's result.
Tensors gradients(const Function& function, const Tensors& inputs) {
  return pull_back(function, inputs, ones_like(function(inputs)));
}

Tensor wave(std::vector<double> values) { return reshape(floats(std::move(values)), {1, 1, -1}); }

Tensor cube(const Tensor& x) { return sum(x * x * x); }

WEFT_SUITE_ON_EACH_DEVICE(GradientRules);

TEST_P(GradientRules, ReluAndAbsAreFlatAtZero) {
  const Tensor at = floats({-2, 0, 3});
  EXPECT_TRUE(holds(gradients([](In x) { return relu(x[0]); }, {at})[0], {0, 0, 1}));
  EXPECT_TRUE(holds(gradients([](In x) { return abs(x[0]); }, {at})[0], {-1, 0, 1}));
}

TEST_P(GradientRules, TiesShareEqually) {
  const Tensor at = floats({4, 1, 4});
  EXPECT_TRUE(holds(gradients([](In x) { return amax(x[0]); }, {at})[0], {0.5, 0, 0.5}));
  EXPECT_TRUE(holds(gradients([](In x) { return amin(-x[0]); }, {at})[0], {-0.5, 0, -0.5}));
  const Tensors both =
      gradients([](In x) { return maximum(x[0], x[1]); }, {floats({1, 2, 3}), floats({3, 2, 1})});
  EXPECT_TRUE(holds(both[0], {0, 0.5, 1}));
  EXPECT_TRUE(holds(both[1], {1, 0.5, 0}));
}

TEST_P(GradientRules, PoolingGivesAllToTheFirstTie) {
  const auto pool = [](In x) { return max_pool1d(x[0], 2); };
  EXPECT_TRUE(holds(flatten(gradients(pool, {wave({4, 4, 1, 3})})[0]), {1, 0, 0, 1}));
  const auto padded = [](In x) { return max_pool1d(x[0], 2, {.padding = 1}); };
  EXPECT_TRUE(holds(flatten(gradients(padded, {wave({-kInf, -kInf})})[0]), {1, 1}));
}

TEST_P(GradientRules, AStridedConvolutionSkipsInputs) {
  const Tensors both = gradients([](In x) { return conv1d(x[0], x[1], {}, {.stride = 3}); },
                                 {wave({1, 2, 3, 4, 5, 6, 7}), wave({10, 20})});
  EXPECT_TRUE(holds(flatten(both[0]), {10, 20, 0, 10, 20, 0, 0}));
  EXPECT_TRUE(holds(flatten(both[1]), {5, 7}));
}

TEST_P(GradientRules, APaddedConvolution) {
  const Tensors both =
      gradients([](In x) { return conv1d(x[0], x[1], {}, {.stride = 2, .padding = 1}); },
                {wave({1, 2, 3, 4}), wave({1, 10, 100})});
  EXPECT_TRUE(holds(flatten(both[0]), {10, 101, 10, 100}));
  EXPECT_TRUE(holds(flatten(both[1]), {2, 4, 6}));
}

TEST_P(GradientRules, PowIsFiniteAtZeroWhereItsDerivativeIs) {
  EXPECT_TRUE(holds(gradients([](In x) { return pow(x[0], 2); }, {floats({0, -3})})[0], {0, -6}));
  EXPECT_TRUE(holds(gradients([](In x) { return pow(x[0], 0); }, {floats({0, 2})})[0], {0, 0}));
  const Tensors both =
      gradients([](In x) { return pow(x[0], x[1]); }, {floats({0, 0, 2}), floats({1, 2, 3})});
  EXPECT_TRUE(holds(both[0], {3}, {1, 0, 12}, 12 * kFewRoundings));
  EXPECT_TRUE(holds(both[1], {3}, {0, 0, 5.5452}, 1e-4));
}

TEST_P(GradientRules, ProductsAreExactAtZeros) {
  const auto product = [](In x) { return prod(x[0]); };
  EXPECT_TRUE(holds(gradients(product, {floats({5, 0, -2})})[0], {0, -10, 0}));
  EXPECT_TRUE(holds(gradients(product, {floats({0, 7, 0})})[0], {0, 0, 0}));
  EXPECT_TRUE(holds(gradients([](In x) { return cumprod(x[0], 0); }, {floats({3, 2, 0, 5, 0})})[0],
                    {3, 3, 36, 0, 0}));
}

TEST_P(GradientRules, ClampPassesTheGradientAtItsBounds) {
  EXPECT_TRUE(holds(gradients([](In x) { return clamp(x[0], 1, 3); }, {counting({5})})[0],
                    {0, 1, 1, 1, 0}));
}

TEST_P(GradientRules, NormIsFlatAtZero) {
  EXPECT_TRUE(holds(gradients([](In x) { return norm(x[0]); }, {zeros({2})})[0], {0, 0}));
}

TEST_P(GradientRules, OnlyTheValueThatAScatterKeepsGetsAGradient) {
  const Tensors both = gradients([](In x) { return scatter(x[0], 0, tensor({1, 1}), x[1]); },
                                 {zeros({3}), floats({4, 5})});
  EXPECT_TRUE(holds(both[0], {1, 0, 1}));
  EXPECT_TRUE(holds(both[1], {0, 1}));
}

TEST_P(GradientRules, MaskedSelectPassesGradientsToWhatItKeeps) {
  EXPECT_TRUE(
      holds(gradients([](In x) { return masked_select(x[0], x[0] > 0); }, {floats({1, -1, 2})})[0],
            {1, 0, 1}));
}

TEST_P(GradientRules, DropoutUsesOneMaskInBothDirections) {
  const auto [y, pull] =
      vjp([](const Tensor& x) { return dropout(x, 0.5, nn::train); }, ones({99}));
  EXPECT_TRUE(matches(pull(ones({99})), y));
}

TEST_P(GradientRules, AFullyMaskedRowOfAttentionGivesZeros) {
  const auto attend = [](In x) { return attention(x[0], x[0], x[0], {.mask = full({}, false)}); };
  EXPECT_TRUE(matches(gradients(attend, {noise({1, 2, 3})})[0], zeros({1, 2, 3})));
}

TEST_P(GradientRules, AnImpossibleClassWithProbabilityZeroGetsZero) {
  const auto loss = [](In x) { return cross_entropy(x[0], stored({0, 1, 0}, {1, 3})); };
  EXPECT_TRUE(holds(gradients(loss, {stored({-kInf, 1, 1}, {1, 3})})[0], {1, 3}, {0, -0.5, 0.5},
                    2 * kF32Epsilon));
}

TEST_P(GradientRules, RepeatedIndicesAddUp) {
  const Tensor indices = tensor({2, 0, 2, 2});
  const Tensor weights = floats({1, 2, 3, 4});
  const Tensor at = floats({5, 6, 7});
  EXPECT_TRUE(
      holds(gradients([&](In x) { return take(x[0], indices) * weights; }, {at})[0], {2, 0, 8}));
  EXPECT_TRUE(holds(gradients([&](In x) { return gather(x[0], 0, indices) * weights; }, {at})[0],
                    {2, 0, 8}));
}

TEST_P(GradientRules, ABroadcastOperandKeepsItsShape) {
  const Tensors all = gradients([](In x) { return x[0] + x[1] + x[2]; },
                                {ones({2, 1, 1}), ones({1, 3, 1}), ones({1, 1, 4})});
  EXPECT_TRUE(matches(all[0], full({2, 1, 1}, 12.0)));
  EXPECT_TRUE(matches(all[1], full({1, 3, 1}, 8.0)));
  EXPECT_TRUE(matches(all[2], full({1, 1, 4}, 6.0)));
}

TEST_P(GradientRules, APromotedOperandKeepsItsDType) {
  const Tensors both = gradients([](In x) { return x[0] * x[1]; }, {floats({2}), tensor({3.0})});
  EXPECT_TRUE(matches(both[0], floats({3})));
  EXPECT_TRUE(matches(both[1], tensor({2.0})));
}

TEST_P(GradientRules, CrossEntropyPassesOverImpossibleClassesAndIgnoredRows) {
  const auto loss = [](In x) { return cross_entropy(x[0], tensor({1, -100})); };
  EXPECT_TRUE(holds(gradients(loss, {stored({-kInf, 1, 1, 1, 2, 3}, {2, 3})})[0], {2, 3},
                    {0, -0.5, 0.5, 0, 0, 0}, 2 * kF32Epsilon));
}

TEST(Grad, NestsToAnyOrder) {
  const Tensor x = full({}, 2.0);
  EXPECT_TRUE(holds_scalar(grad(cube)(x), 12));
  EXPECT_TRUE(holds_scalar(grad(grad(cube))(x * 2), 24));
  EXPECT_TRUE(holds_scalar(grad(grad(grad(cube)))(x), 6));
  EXPECT_TRUE(holds_scalar(grad(grad(grad(grad(cube))))(x), 0));
}

TEST(Grad, AnInnerGradientDoesNotConfuseItsArgumentWithTheOuterOne) {
  const auto outer = [](const Tensor& x) {
    return x * grad([&](const Tensor& y) { return x + y; })(x);
  };
  EXPECT_TRUE(holds_scalar(grad(outer)(full({}, 5.0)), 1));
}

TEST(Grad, ATensorFromOutsideIsAConstantEvenIfItIsTheArgument) {
  const Tensor x = floats({3});
  EXPECT_TRUE(holds(grad([&](const Tensor& y) { return sum(x * y); })(x), {3}));
}

TEST(Grad, StopGradientCutsOnePath) {
  const auto [value, gradient] =
      value_and_grad([](const Tensor& x) { return sum(x * stop_gradient(x)); })(floats({3}));
  EXPECT_TRUE(holds_scalar(value, 9));
  EXPECT_TRUE(holds(gradient, {3}));
}

TEST(Grad, ReadingOrPrintingAValueDoesNotCutItsGradient) {
  const auto peeking = [](const Tensor& x) {
    const Tensor y = x * x;
    EXPECT_EQ(y.item<float>(), 9);
    const Tensor z = y * x;
    std::ostringstream() << z;
    return sum(z);
  };
  EXPECT_TRUE(holds(grad(peeking)(floats({3})), {27}));
}

TEST(Grad, FollowsTheFormOfItsArgumentAndGivesZerosForWhatIsUnused) {
  const auto first_only = [](const std::tuple<Tensor, Tensor>& pair, double scale) {
    return sum(std::get<0>(pair) * scale);
  };
  const auto [used, unused] = grad(first_only)(std::tuple(floats({1}), floats({1, 2})), 4.0);
  EXPECT_TRUE(holds(used, {4}));
  EXPECT_TRUE(holds(unused, {0, 0}));
}

TEST(Grad, PassesThroughACompiledFunction) {
  const auto compiled = compile(cube);
  EXPECT_TRUE(holds_scalar(compiled(floats({2})), 8));
  EXPECT_TRUE(holds(grad(compiled)(floats({2})), {12}));
  EXPECT_TRUE(holds(compile(grad(cube))(floats({2})), {12}));
}

TEST(Grad, APullBackCanBeUsedAgainAfterItsValueWasRead) {
  const auto [value, pull] = vjp([](const Tensor& x) { return square(x + 1); }, floats({1, 2}));
  EXPECT_TRUE(holds(value, {4, 9}));
  EXPECT_TRUE(holds(pull(floats({1, 0})), {4, 0}));
  EXPECT_TRUE(holds(pull(floats({0, 10})), {0, 60}));
}

struct Weights {
  Variable scale{floats({3})};
  Variable tied = scale.share();
  Variable frozen{floats({5}), {.frozen = true}};
  Variable unused{floats({1, 1})};
  Variable count{tensor({1})};
  WEFT_FIELDS(scale, tied, frozen, unused, count)
};

TEST(Grad, OfAModuleCoversEachTrainableVariableOnce) {
  const Weights weights;
  const Gradients found =
      grad([](const Weights& w) { return sum(w.scale * w.tied * w.frozen); })(weights);
  EXPECT_EQ(found.entries.size(), 2U);
  EXPECT_TRUE(holds(found["scale"], {30}));
  EXPECT_TRUE(holds(found[weights.tied], {30}));
  EXPECT_TRUE(holds(found["unused"], {0, 0}));
  EXPECT_TRUE(fails([&] { found["frozen"]; }, {"frozen"}));
}

TEST(GradErrors, SayWhatIsWrong) {
  const Tensor x = floats({1, 2});
  const Tensor outside = sum(x);
  EXPECT_TRUE(fails([&] { grad([](const Tensor& y) { return y * 2; })(x); }, {"grad:", "[2]"}));
  EXPECT_TRUE(
      fails([&] { grad([&](const Tensor&) { return outside * 2; })(x); }, {"grad:", "depend"}));
  EXPECT_TRUE(fails([&] { vjp(cube, x).second(ones({3})); }, {"[3]"}));
}

}  // namespace
}  // namespace weft::test
