#include <weft/compile.h>
#include <weft/ops.h>

#include <cmath>

#include "support/checks.h"
#include "support/dtypes.h"

namespace weft::test {
namespace {

using enum DType;

WEFT_SUITE_ON_EACH_DEVICE(Products);

TEST_P(Products, MatmulTakesEveryNumericDType) {
  for (const DType dtype : kEachNumericDType) {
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

TEST_P(Products, EinsumSumsWhatTheOutputLeavesOut) {
  const Tensor a = counting({2, 2});
  const Tensor v = floats({1, 10});
  EXPECT_TRUE(holds(einsum("ij,jk->ki", {a, a}), {2, 2}, {2, 6, 3, 11}));
  EXPECT_TRUE(holds(einsum("ij,k->k", {a, v}), {6, 60}));
  EXPECT_TRUE(holds_scalar(einsum("i,ij,j->", {v, a, v}), 330));
  EXPECT_TRUE(holds(einsum("...j,j->...", {counting({2, 1, 2}), v}), {2, 1}, {10, 32}));
}

TEST_P(Products, EinsumTakesDiagonalsAndSortsAnImplicitOutput) {
  const Tensor a = counting({2, 2}) + 1;
  EXPECT_TRUE(holds(einsum("ii->i", {a}), {1, 4}));
  EXPECT_TRUE(holds_scalar(einsum("ii", {a}), 5));
  EXPECT_TRUE(holds(einsum("ji", {a}), {2, 2}, {1, 3, 2, 4}));
}

TEST(ProductErrors, NameTheOperationAndTheShapes) {
  const Tensor x = zeros({2, 3});
  EXPECT_TRUE(fails([&] { matmul(x, zeros({4, 5})); }, {"matmul:", "[2, 3]", "[4, 5]"}));
  EXPECT_TRUE(fails([&] { matmul(x, zeros({})); }, {"matmul:", "[]"}));
  EXPECT_TRUE(fails([] { matmul(zeros({2, 1, 1}), zeros({3, 1, 1})); }, {"matmul:"}));
  EXPECT_TRUE(fails([&] { linear(x, zeros({5, 4})); }, {"linear:", "[2, 3]", "[5, 4]"}));
  EXPECT_TRUE(fails([&] { linear(x, zeros({5, 3}), zeros({4})); }, {"linear:", "[4]"}));
}

WEFT_SUITE_ON_EACH_DEVICE(Attending);

/// With equal scores, each query gets the mean of the values that it sees.
Tensor means_seen(std::int64_t queries, const Tensor& values, const AttentionOptions& options) {
  const Tensor v = reshape(values, {1, -1, 1});
  return flatten(attention(zeros({1, queries, 1}), v, v, options));
}

testing::AssertionResult is_about(const Tensor& x, const std::vector<double>& want) {
  return holds(flatten(x), {want.size()}, want, 8 * kFewRoundings);
}

TEST_P(Attending, ScalesByTheRootOfTheHeadSizeByDefault) {
  const Tensor k = tile(stored({0, std::log(3) / 2}, {1, 2, 1}), {4});
  const Tensor v = stored({0, 4}, {1, 2, 1});
  EXPECT_TRUE(is_about(attention(ones({1, 1, 4}), k, v), {3}));
  EXPECT_TRUE(is_about(attention(ones({1, 1, 4}), k, v, {.scale = 1}), {3.6}));
}

TEST_P(Attending, ACausalQuerySeesNoLaterKey) {
  EXPECT_TRUE(is_about(means_seen(3, floats({1, 3, 8}), {.causal = true}), {1, 2, 4}));
  EXPECT_TRUE(is_about(means_seen(2, floats({1, 3, 8}), {.causal = true}), {1, 2}));
}

TEST_P(Attending, AFullyMaskedRowGivesZeros) {
  const Tensor visible = tensor({true, false, true, false, false, false}, {2, 3});
  for (const Tensor& mask : {visible, where(visible, zeros({2, 3}), -kInf)}) {
    EXPECT_TRUE(is_about(means_seen(2, floats({1, 3, 8}), {.mask = mask}), {4.5, 0}));
  }
}

TEST_P(Attending, EachKeyHeadServesAGroupOfNeighbouringQueryHeads) {
  const Tensor v = stored({1, 5}, {2, 1, 1});
  EXPECT_TRUE(is_about(attention(zeros({4, 1, 1}), v, v), {1, 1, 5, 5}));
}

TEST_P(Attending, KeysPastTheKeyLengthHaveNoEffect) {
  const auto last_query = compile([](const Tensor& length) {
    return means_seen(1, floats({1, 3, 8, kNan}), {.causal = true, .key_length = length});
  });
  EXPECT_TRUE(is_about(last_query(2), {2}));
  EXPECT_TRUE(is_about(last_query(3), {4}));
  EXPECT_TRUE(is_about(last_query(0), {0}));
}

}  // namespace
}  // namespace weft::test
