#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>

#include "support/checks.h"

namespace weft::test {
namespace {

Tensor draw_seeded(std::uint64_t seed) {
  Generator generator(seed);
  return uniform({1001}, {.generator = &generator});
}

constexpr std::int64_t kDraws = 100'000;

/// Whether a share of independent draws is within five standard errors of its probability.
testing::AssertionResult happens_with(const Tensor& happened, double probability) {
  return holds_scalar(mean(happened), probability,
                      5 * std::sqrt(probability * (1 - probability) / kDraws));
}

TEST(Uniform, DependsOnTheSeedAndNotOnTheDevice) {
  const Tensor first = draw_seeded(7);
  EXPECT_FALSE(equal(first, draw_seeded(8)));
  for (const Device& device : all_devices()) {
    const ScopedDevice scope(device);
    EXPECT_TRUE(same_bits(draw_seeded(7), first)) << device;
  }
}

TEST(Uniform, ManualSeedRestartsTheDefaultStream) {
  manual_seed(3);
  const Tensor first = uniform({8});
  const Tensor second = uniform({8});
  manual_seed(3);
  EXPECT_TRUE(same_bits(uniform({8}), first));
  EXPECT_FALSE(equal(first, second));
}

TEST(Uniform, FillsItsRangeEvenlyAndWithoutPattern) {
  Generator generator(1);
  const Tensor x = uniform({kDraws}, {.low = -1, .high = 3, .generator = &generator});
  EXPECT_GE(amin(x).item<double>(), -1);
  EXPECT_LE(amax(x).item<double>(), 3);
  for (const double share : {0.01, 0.25, 0.5, 0.99}) {
    EXPECT_TRUE(happens_with(x < (4 * share) - 1, share));
  }
  const Tensor neighbours = (slice(x, 0, 1) - 1) * (slice(x, 0, 0, -1) - 1);
  EXPECT_TRUE(holds_scalar(mean(neighbours), 0, 5 * (4.0 / 3) / std::sqrt(kDraws)));
}

TEST(Uniform, NeverRoundsUpToOne) {
  Generator generator(1);
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    const Tensor x = uniform({20'000}, {.dtype = dtype, .generator = &generator});
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_LT(amax(x).item<double>(), 1) << dtype;
  }
}

TEST(Uniform, RefusesAnIntegerDType) {
  EXPECT_TRUE(fails([] { uniform({2}, {.dtype = DType::i32}); }, {"uniform:", "i32"}));
}

class Draws : public testing::Test {
 protected:
  Draws() { manual_seed(1); }
};

TEST_F(Draws, NormalOnesFollowTheBellCurve) {
  const Tensor x = normal({kDraws}, {.mean = 3, .stddev = 2});
  for (const double z : {-3.0, -1.0, 0.0, 2.0}) {
    EXPECT_TRUE(happens_with(x < 3 + (2 * z), std::erfc(-z / std::sqrt(2)) / 2)) << z;
  }
}

TEST_F(Draws, IntegersIncludeTheLowBoundAndNotTheHighOne) {
  const Tensor x = randint(-1, 2, {kDraws});
  EXPECT_EQ(x.dtype(), DType::i64);
  EXPECT_TRUE(holds_scalar(all((x >= -1) & (x < 2)), 1));
  for (const int value : {-1, 0, 1}) EXPECT_TRUE(happens_with(x == value, 1.0 / 3));
}

TEST_F(Draws, BernoulliFollowsEachProbability) {
  const Tensor x = bernoulli(broadcast_left(floats({0, 0.25, 1}), {3, kDraws}));
  EXPECT_TRUE(happens_with(x[0], 0));
  EXPECT_TRUE(happens_with(x[1], 0.25));
  EXPECT_TRUE(happens_with(x[2], 1));
}

TEST_F(Draws, APermutationHoldsEachNumberOnce) {
  const Tensor order = permutation(1000);
  EXPECT_TRUE(matches(sort(order), arange(1000)));
  EXPECT_FALSE(equal(order, arange(1000)));
}

TEST_F(Draws, CategoricalFollowsTheSoftmaxOfItsLogits) {
  const Tensor x = categorical(broadcast_to(floats({100, -kInf, 100 + std::log(3)}), {kDraws, 3}));
  EXPECT_TRUE(happens_with(x == 0, 0.25));
  EXPECT_TRUE(happens_with(x == 1, 0));
  EXPECT_TRUE(happens_with(x == 2, 0.75));
}

TEST_F(Draws, DropoutKeepsTheMeanInTrainingAndEverythingInEvaluation) {
  const Tensor x = ones({kDraws});
  const Tensor y = dropout(x, 0.75, nn::train);
  EXPECT_TRUE(happens_with(y == 0, 0.75));
  EXPECT_TRUE(holds_scalar(all((y == 0) | (y == 4)), 1));
  EXPECT_TRUE(equal(dropout(x, 0.75, nn::eval), x));
  EXPECT_TRUE(equal(dropout(x, 1, nn::train), x * 0));
}

TEST_F(Draws, FromTheCallersGeneratorRepeatAndLeaveTheDefaultOneAlone) {
  const auto draw_all = [] {
    Generator own(5);
    const DrawOptions options{.generator = &own};
    return Tensors{normal({50}, {.generator = &own}),
                   randint(0, 9, {50}, options),
                   bernoulli(full({50}, 0.5), options),
                   permutation(50, options),
                   categorical(zeros({50, 4}), options),
                   dropout(ones({50}), 0.5, nn::train, {.generator = &own})};
  };
  EXPECT_TRUE(same_bits(draw_all(), draw_all()));
  const Tensor next = uniform({8});
  manual_seed(1);
  EXPECT_TRUE(same_bits(next, uniform({8})));
}

}  // namespace
}  // namespace weft::test
