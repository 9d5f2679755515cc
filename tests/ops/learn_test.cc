#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>

#include "support/checks.h"
#include "support/dtypes.h"
#include "support/spelled_out.h"

namespace weft::test {
namespace {

using enum DType;

WEFT_SUITE_ON_EACH_DEVICE(Learn);

/// Rows whose softmax is (1/4, 3/4) and (1/2, 1/2).
Tensor two_rows() { return stored({0, std::log(3), 1000, 1000}, {2, 2}); }

TEST_P(Learn, SoftmaxSurvivesLargeLogits) {
  const std::vector<double> shares{0.25, 0.75, 0.5, 0.5};
  EXPECT_TRUE(holds(softmax(two_rows()), {2, 2}, shares, kFewRoundings));
  EXPECT_TRUE(holds(transpose(softmax(transpose(two_rows()), 0)), {2, 2}, shares, kFewRoundings));
  EXPECT_TRUE(holds(exp(log_softmax(two_rows())), {2, 2}, shares, kFewRoundings));
}

TEST_P(Learn, SoftmaxGivesZeroForMinusInfinity) {
  EXPECT_TRUE(holds(softmax(floats({-kInf, 3})), {0, 1}));
  EXPECT_TRUE(holds(log_softmax(floats({-kInf, 0, -500})), {-kInf, 0, -500}));
}

TEST_P(Learn, CrossEntropyIsTheMeanOverRowsThatAreNotIgnored) {
  const double first = std::log(4);
  const double second = std::log(2);
  for (const DType dtype : kEachIntegerDType) {
    const Tensor loss = cross_entropy(two_rows(), stored({0, 1}, {2}, dtype));
    EXPECT_TRUE(holds_scalar(loss, (first + second) / 2, kFewRoundings)) << dtype;
  }
  EXPECT_TRUE(holds_scalar(cross_entropy(two_rows(), tensor({0, -100})), first, kFewRoundings));
  EXPECT_TRUE(holds_scalar(cross_entropy(two_rows(), tensor({0, 1}), {.ignore_index = 0}), second,
                           kFewRoundings));
  EXPECT_TRUE(holds_scalar(cross_entropy(two_rows(), tensor({-100, -100})), kNan));
}

TEST_P(Learn, AnImpossibleClassAddsNothingToCrossEntropy) {
  EXPECT_TRUE(holds_scalar(cross_entropy(stored({-kInf, 2}, {1, 2}), tensor({1})), 0));
}

TEST_P(Learn, CategoricalRefusesARowWithNoProbabilities) {
  for (const Tensor& row : {floats({5, kNan, 1}), floats({-kInf, -kInf, -kInf}),
                            floats({kNan, -kInf, -kInf}), floats({kInf, -kInf, -kInf})}) {
    const Tensor logits = stack({zeros({3}), row}, 0);
    EXPECT_TRUE(fails([&] { categorical(logits).to_vector<int>(); },
                      {"categorical: a row", "-inf", "NaN"}));
  }
}

TEST_P(Learn, ALabelOutOfRangeGivesTheValueAndTheBound) {
  const Tensor logits = zeros({2, 17});
  EXPECT_TRUE(fails([&] { eval(cross_entropy(logits, tensor({0, 23}))); }, {"23", "17"}));
  EXPECT_TRUE(fails([&] { eval(cross_entropy(logits, tensor({-1, 0}))); }, {"-1", "17"}));
}

TEST_P(Learn, AccuracyIsTheShareOfRightRows) {
  const Tensor logits = stored({1, 0, 0, 1, 0, 1, 2, 2}, {4, 2});
  EXPECT_TRUE(matches(accuracy(logits, tensor({0, 1, 0, 0})), full({}, 0.75)));
}

TEST_P(Learn, AnImpossibleClassWithProbabilityZeroAddsNothingEither) {
  EXPECT_TRUE(holds_scalar(cross_entropy(stored({-kInf, 2}, {1, 2}), stored({0, 1}, {1, 2})), 0));
}

TEST_P(Learn, WeightedCrossEntropyDividesByTheWeightsThatWereUsed) {
  const Tensor loss = cross_entropy(two_rows(), tensor({0, 1}), {.weight = floats({1, 3})});
  EXPECT_TRUE(holds_scalar(loss, (std::log(4) + (3 * std::log(2))) / 4, kFewRoundings));
}

TEST_P(Learn, SmoothingMixesALabelWithEvenProbabilities) {
  const std::vector<double> want{(0.75 * std::log(4)) + (0.25 * std::log(4.0 / 3)), std::log(2)};
  const Tensor smoothed = cross_entropy(two_rows(), tensor({0, 0}),
                                        {.label_smoothing = 0.5, .reduction = Reduction::none});
  const Tensor mixed = cross_entropy(two_rows(), stored({0.75, 0.25, 0.75, 0.25}, {2, 2}),
                                     {.reduction = Reduction::none});
  EXPECT_TRUE(holds(smoothed, {2}, want, kFewRoundings));
  EXPECT_TRUE(holds(mixed, {2}, want, kFewRoundings));
}

TEST_P(Learn, BinaryCrossEntropySurvivesLargeLogits) {
  const Tensor losses =
      binary_cross_entropy_with_logits(floats({0, 1000, -1000}), floats({1, 0, 0}),
                                       {.pos_weight = floats({3}), .reduction = Reduction::none});
  EXPECT_TRUE(holds(losses, {3}, {3 * std::log(2), 1000, 0}, kFewRoundings));
}

TEST_P(Learn, RegressionLossesFollowTheirFormulas) {
  const Tensor x = floats({1, -2});
  const Tensor target = floats({0, 1});
  EXPECT_TRUE(holds_scalar(mse_loss(x, target), 5));
  EXPECT_TRUE(holds_scalar(l1_loss(x, target, {.reduction = Reduction::sum}), 4));
  EXPECT_TRUE(holds(huber_loss(x, target, {.delta = 2, .reduction = Reduction::none}), {0.5, 4}));
}

TEST_P(Learn, ATargetOfZeroAddsNothingToKlDiv) {
  const Tensor loss = kl_div(floats({-2, -5}), floats({1, 0}), {.reduction = Reduction::none});
  EXPECT_TRUE(holds(loss, {2, 0}));
}

TEST_P(Learn, NormsApplyTheirWeightAndBias) {
  const Tensor weight = floats({2, 3});
  const NormalizeOptions options{.weight = weight, .bias = floats({10, 20}), .eps = 3};
  const auto near = [](const Tensor& y, const std::vector<double>& want) {
    return holds(flatten(y), {want.size()}, want, 20 * kFewRoundings);
  };
  EXPECT_TRUE(near(layer_norm(floats({4, 6}), {2}, options), {9, 21.5}));
  EXPECT_TRUE(near(rms_norm(floats({1, 7}), {2}, {.weight = weight, .eps = 0}), {0.4, 4.2}));
  EXPECT_TRUE(near(group_norm(stored({4, 6, 2, 0}, {1, 2, 2}), 2, options), {9, 11, 21.5, 18.5}));
}

TEST_P(Learn, BatchNormLearnsStatisticsInTrainingAndUsesThemInEvaluation) {
  const Variable running_mean(floats({0}));
  const Variable running_var(floats({6}));
  const auto normalize = [&](nn::Mode mode) {
    return batch_norm(stored({1, 3}, {2, 1}), running_mean, running_var, mode,
                      {.momentum = 0.5, .eps = 0});
  };
  EXPECT_TRUE(holds(normalize(nn::train), {2, 1}, {-1, 1}, kFewRoundings));
  EXPECT_TRUE(holds(normalize(nn::eval), {2, 1}, {0, 1}, kFewRoundings));
  EXPECT_TRUE(holds(running_mean, {1}));
  EXPECT_TRUE(holds(running_var, {4})) << "halfway to the unbiased variance, as in PyTorch";
}

TEST_P(Learn, VarianceAndNormsStayAccurateFarFromZero) {
  const Tensor signs = tile(floats({-1, 1}), {333});
  const Tensor x = signs + 10'000.3;
  const Tensor image = reshape(x, {1, 1, -1});
  const Variable running_mean(floats({0}));
  const Variable running_var(floats({1}));
  // The mean of the squares less the square of the mean is wrong by 1 or more.
  constexpr double kTolerance = 0.02;
  EXPECT_TRUE(holds_scalar(var(x), 1, kTolerance));
  EXPECT_TRUE(holds_scalar(stddev(x), 1, kTolerance));
  for (const Tensor& y :
       {layer_norm(x, x.shape()), spelled::layer_norm(x, 1e-5), group_norm(image, 1),
        batch_norm(image, running_mean, running_var, nn::train)}) {
    EXPECT_TRUE(matches(flatten(y), signs, kTolerance));
  }
}

TEST(Policies, AMaskedActionAddsNothingToTheEntropyOrItsGradient) {
  const Tensor logits = floats({0, -kInf, 0});
  EXPECT_TRUE(holds_scalar(categorical_entropy(logits), std::log(2), kFewRoundings));
  EXPECT_TRUE(holds(grad(categorical_entropy)(logits), {3}, {0, 0, 0}, kFewRoundings));
  EXPECT_TRUE(holds_scalar(categorical_log_prob(logits, full({}, 2)), -std::log(2), kFewRoundings));
}

TEST(Policies, ARowWithEveryActionMaskedHasNoEntropyAndNoGradient) {
  const Tensor logits = stack({zeros({2}), floats({-kInf, -kInf})}, 0);
  const Tensor actions = tensor({0, 1});
  EXPECT_TRUE(holds(categorical_entropy(logits), {2}, {std::log(2), 0}, kFewRoundings));
  EXPECT_TRUE(holds(categorical_log_prob(logits, actions)[1] == -kInf, Shape{}, {1}));
  const auto objective = [&](const Tensor& x) {
    return categorical_log_prob(x, actions)[0] + sum(categorical_entropy(x));
  };
  EXPECT_TRUE(holds(grad(objective)(logits), {2, 2}, {0.5, -0.5, 0, 0}, kFewRoundings));
}

TEST(UnitVectors, LeaveZeroAlone) {
  const Tensor x = tensor<float>({3, 4, 0, 0}, {2, 2});
  EXPECT_TRUE(holds(normalize(x, 1), {2, 2}, {0.6, 0.8, 0, 0}, kFewRoundings));
  EXPECT_TRUE(holds(cosine_similarity(x, floats({2, 0}), -1), {2}, {0.6, 0}, kFewRoundings));
}

TEST(CompoundAssignment, LeavesCopiesAlone) {
  const Tensor first = floats({1, 2});
  Tensor x = first;
  x += first;
  x *= 3;
  x -= 2;
  x /= floats({4, 5});
  EXPECT_TRUE(holds(x, {1, 2}));
  EXPECT_TRUE(holds(first, {1, 2}));
}

TEST(LearnErrors, ALossDoesNotBroadcast) {
  const Tensor x = zeros({5, 1});
  const Tensor y = zeros({5});
  EXPECT_TRUE(fails([&] { mse_loss(x, y); }, {"mse_loss:", "[5, 1]", "[5]"}));
  EXPECT_TRUE(fails([&] { l1_loss(x, y); }, {"l1_loss:"}));
  EXPECT_TRUE(fails([&] { huber_loss(x, y); }, {"huber_loss:"}));
  EXPECT_TRUE(fails([&] { kl_div(x, y); }, {"kl_div:"}));
  EXPECT_TRUE(fails([&] { binary_cross_entropy_with_logits(x, y); }, {"binary_cross_entropy"}));
}

TEST(LearnErrors, NameTheOperationAndWhatIsWrong) {
  const Tensor logits = zeros({2, 3});
  EXPECT_TRUE(fails([&] { softmax(logits, 5); }, {"softmax:", "5"}));
  EXPECT_TRUE(
      fails([&] { cross_entropy(logits, arange(4)); }, {"cross_entropy:", "[2, 3]", "[4]"}));
  EXPECT_TRUE(fails([&] { cross_entropy(logits, zeros({2})); }, {"cross_entropy:", "f32"}));
  EXPECT_TRUE(fails([&] { accuracy(logits, zeros({2, 1}, i64)); }, {"accuracy:", "[2, 1]"}));
}

}  // namespace
}  // namespace weft::test
