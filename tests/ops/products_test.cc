#include <weft/ops.h>

#include "support/checks.h"

namespace weft::test {
namespace {

using enum DType;

WEFT_SUITE_ON_EACH_DEVICE(Products);

TEST_P(Products, MatmulTakesEveryNumericDType) {
  for (const DType dtype : {u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64}) {
    const Tensor product = matmul(cast(counting({2, 3}), dtype), cast(counting({3, 2}), dtype));
    EXPECT_TRUE(matches(product, stored({10, 13, 28, 40}, {2, 2}, dtype)));
  }
}

TEST_P(Products, VectorsFollowNumPy) {
  const Tensor v = floats({1, 10});
  EXPECT_TRUE(holds_scalar(matmul(v, v), 101));
  EXPECT_TRUE(holds(matmul(counting({3, 2}), v), {10, 32, 54}));
  EXPECT_TRUE(holds(matmul(v, counting({2, 3})), {30, 41, 52}));
}

TEST_P(Products, BatchesBroadcast) {
  const Tensor product = matmul(counting({2, 1, 1, 2}), counting({3, 2, 1}));
  EXPECT_TRUE(holds(product, {2, 3, 1, 1}, {1, 3, 5, 3, 13, 23}));
}

TEST_P(Products, AnEmptyInnerAxisGivesZeros) {
  EXPECT_TRUE(holds(matmul(zeros({2, 0}), zeros({0, 1})), {2, 1}, {0, 0}));
}

TEST_P(Products, HalvesAccumulateInF32) {
  EXPECT_TRUE(holds_scalar(matmul(ones({4096}, f16), ones({4096}, f16)), 4096));
}

TEST_P(Products, LinearUsesTheTransposedWeight) {
  const Tensor y = linear(stored({1, 10}, {1, 2}), counting({3, 2}), floats({100, 200, 300}));
  EXPECT_TRUE(holds(y, {1, 3}, {110, 232, 354}));
}

TEST(ProductErrors, NameTheOperationAndTheShapes) {
  const Tensor x = zeros({2, 3});
  EXPECT_TRUE(fails([&] { matmul(x, zeros({4, 5})); }, {"matmul:", "[2, 3]", "[4, 5]"}));
  EXPECT_TRUE(fails([&] { matmul(x, zeros({})); }, {"matmul:", "[]"}));
  EXPECT_TRUE(fails([] { matmul(zeros({2, 1, 1}), zeros({3, 1, 1})); }, {"matmul:"}));
  EXPECT_TRUE(fails([&] { linear(x, zeros({5, 4})); }, {"linear:", "[2, 3]", "[5, 4]"}));
  EXPECT_TRUE(fails([&] { linear(x, zeros({5, 3}), zeros({4})); }, {"linear:", "[4]"}));
}

WEFT_SUITE_ON_EACH_DEVICE(Images);

/// Each output then spells its window, digit by digit.
Tensor digit_filter() { return stored({1000, 100, 10, 1}, {1, 1, 2, 2}); }
Tensor one_to_nine() { return counting({1, 1, 3, 3}) + 1; }

TEST_P(Images, ConvolutionDoesNotFlipItsFilter) {
  EXPECT_TRUE(holds(conv2d(one_to_nine(), digit_filter()), {1, 1, 2, 2}, {1245, 2356, 4578, 5689}));
}

TEST_P(Images, StridePaddingAndDilationApplyPerAxis) {
  const auto convolve = [](const Conv2dOptions& options) {
    return conv2d(one_to_nine(), digit_filter(), {}, options);
  };
  EXPECT_TRUE(holds(convolve({.stride = {2, 1}}), {1, 1, 1, 2}, {1245, 2356}));
  EXPECT_TRUE(holds(convolve({.dilation = {1, 2}}), {1, 1, 2, 1}, {1346, 4679}));
  EXPECT_TRUE(holds(convolve({.stride = 2, .padding = {0, 1}}), {1, 1, 1, 2}, {104, 2356}));
  EXPECT_TRUE(holds(convolve({.stride = 3, .padding = {3, 0}}), {1, 1, 3, 1}, {0, 1245, 0}));
}

TEST_P(Images, ConvolutionMixesChannelsAndAddsABias) {
  const Tensor y =
      conv2d(counting({2, 2, 1, 1}), stored({1, 10, -1, 0}, {2, 2, 1, 1}), floats({100, 200}));
  EXPECT_TRUE(holds(y, {2, 2, 1, 1}, {110, 200, 132, 198}));
}

TEST_P(Images, NanReachesOnlyTheWindowsThatHoldIt) {
  const Tensor x = stored({1, 2, kNan, 4, 5, 6}, {1, 1, 1, 6});
  EXPECT_TRUE(holds(flatten(conv2d(x, ones({1, 1, 1, 2}))), {3, kNan, kNan, 9, 11}));
  EXPECT_TRUE(holds(flatten(max_pool2d(x, {1, 2}, {.stride = 1})), {2, kNan, kNan, 5, 6}));
}

TEST_P(Images, PoolingDropsAPartialWindow) {
  EXPECT_TRUE(holds(max_pool2d(counting({1, 1, 3, 5}), 2), {1, 1, 1, 2}, {6, 8}));
}

TEST_P(Images, PoolingPaddingNeverWins) {
  EXPECT_TRUE(holds(max_pool2d(-one_to_nine(), 2, {.padding = 1}), {1, 1, 2, 2}, {-1, -2, -4, -5}));
}

TEST(ImageShapes, FollowPyTorch) {
  const Tensor y =
      conv2d(zeros({5, 3, 8, 8}), zeros({16, 3, 3, 3}), {}, {.stride = {2, 4}, .padding = 1});
  EXPECT_EQ(y.shape(), Shape({5, 16, 4, 2}));
}

TEST(ImageErrors, NameTheOperationAndWhatIsWrong) {
  const Tensor x = zeros({1, 3, 4, 4});
  const Tensor w = zeros({2, 3, 3, 3});
  EXPECT_TRUE(
      fails([&] { conv2d(x, zeros({2, 5, 3, 3})); }, {"conv2d:", "[1, 3, 4, 4]", "[2, 5, 3, 3]"}));
  EXPECT_TRUE(fails([&] { conv2d(zeros({4, 4}), w); }, {"conv2d:", "[4, 4]"}));
  EXPECT_TRUE(fails([&] { conv2d(x, w, zeros({7})); }, {"conv2d:", "[7]"}));
  EXPECT_TRUE(fails([&] { conv2d(x, w, {}, {.dilation = 2}); }, {"conv2d:"}));
  EXPECT_TRUE(fails([&] { conv2d(x, w, {}, {.stride = 0}); }, {"conv2d:", "stride"}));
  EXPECT_TRUE(fails([&] { conv2d(x, w, {}, {.padding = -1}); }, {"conv2d:", "padding"}));
  EXPECT_TRUE(fails([&] { max_pool2d(x, 5); }, {"max_pool2d:"}));
  EXPECT_TRUE(fails([&] { max_pool2d(x, 0); }, {"max_pool2d:"}));
  EXPECT_TRUE(fails([&] { max_pool2d(x, 2, {.padding = 2}); }, {"max_pool2d:", "padding"}));
}

}  // namespace
}  // namespace weft::test
