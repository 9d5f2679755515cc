#include <weft/ops.h>

#include <cmath>
#include <cstdint>

#include "support/checks.h"

namespace weft::test {
namespace {

using enum DType;

WEFT_SUITE_ON_EACH_DEVICE(Reduce);

TEST_P(Reduce, OverAnyAxes) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_TRUE(holds_scalar(sum(x), 66));
  EXPECT_TRUE(holds(sum(x, {0, -1}), {14, 22, 30}));
  EXPECT_TRUE(holds(sum(x, 1, {.keepdims = true}), {2, 1, 2}, {6, 9, 24, 27}));
  EXPECT_TRUE(holds(mean(x, {0, 2}), {3.5, 5.5, 7.5}));
  EXPECT_TRUE(holds(amax(-x, {1, 2}), {0, -6}));
  EXPECT_TRUE(holds(amin(x + 1, {0, 1}), {1, 2}));
}

TEST_P(Reduce, OverNothing) {
  const Tensor x = zeros({2, 0});
  EXPECT_TRUE(holds(sum(x, 1), {0, 0}));
  EXPECT_TRUE(holds(prod(x, 1), {1, 1}));
  EXPECT_TRUE(holds(any(x, 1), {0, 0}));
  EXPECT_TRUE(holds(all(x, 1), {1, 1}));
  EXPECT_TRUE(holds(logsumexp(x, 1), {-kInf, -kInf}));
  EXPECT_TRUE(holds(mean(x, 1), {kNan, kNan}));
  EXPECT_TRUE(holds(amax(x, 1), {-kInf, -kInf}));
  EXPECT_TRUE(holds(amin(x, 1), {kInf, kInf}));
  EXPECT_TRUE(holds_scalar(amax(zeros({0}, i8)), -128));
  EXPECT_TRUE(holds(sum(x, 0), {}));
}

TEST_P(Reduce, IntegersAndBoolsWiden) {
  EXPECT_TRUE(matches(sum(tensor<std::int8_t>({100, 100})), full({}, 200)));
  EXPECT_TRUE(matches(sum(tensor({true, false, true})), full({}, 2)));
  EXPECT_TRUE(holds_scalar(sum(tensor<std::uint32_t>({1U << 31, 1U << 31})), 0x1p32));
  EXPECT_TRUE(matches(mean(tensor({1, 2})), full({}, 1.5)));
}

TEST_P(Reduce, HalvesAccumulateInF32) {
  EXPECT_TRUE(matches(sum(ones({4096}, f16)), full({}, 4096, f16)));
  EXPECT_TRUE(matches(sum(ones({4096}, bf16)), full({}, 4096, bf16)));
  EXPECT_TRUE(matches(mean(full({4096}, 100, f16)), full({}, 100, f16)));
}

TEST_P(Reduce, ALongSumDoesNotDrift) { EXPECT_TRUE(holds_scalar(sum(ones({1 << 25})), 0x1p25)); }

TEST_P(Reduce, ALongSumOfColumnsDoesNotDrift) {
  const double total = double{0.1F} * 0x1p19;
  const Tensor tenths = stored(std::vector(1 << 20, 0.1), {1 << 19, 2});
  // Adding them one by one in f32 is wrong by half a percent.
  EXPECT_TRUE(holds(sum(tenths, 0), {2}, {total, total}, 128 * kF32Epsilon * total));
}

TEST_P(Reduce, NanWinsFromAnyPosition) {
  for (const std::size_t position : {0U, 17U, 64U, 66U}) {
    std::vector<double> values(67, 1);
    values[position] = kNan;
    EXPECT_TRUE(holds_scalar(amax(floats(values)), kNan));
    EXPECT_TRUE(holds_scalar(amin(floats(values)), kNan));
    EXPECT_EQ(argmax(floats(values)).item<std::size_t>(), position);
  }
}

TEST_P(Reduce, ArgmaxGivesTheFirstOfEquals) {
  const Tensor x = stored({1, 5, 5, 7, 5, 7}, {2, 3});
  EXPECT_TRUE(matches(argmax(x), full({}, 3)));
  EXPECT_TRUE(holds(argmax(x, 0), {1, 0, 1}));
  EXPECT_TRUE(holds(argmax(x, -1, {.keepdims = true}), {2, 1}, {1, 0}));
  EXPECT_TRUE(holds_scalar(argmax(floats({-kInf, -kInf})), 0));
}

TEST_P(Reduce, ArgminAndArgmaxCountRowMajorThroughSeveralAxes) {
  const Tensor x = stored({5, 5, 5, 1, 1, 9, 1, 9}, {2, 2, 2});
  EXPECT_TRUE(holds(argmin(x, {1, 2}), {3, 0}));
  EXPECT_TRUE(holds(argmin(x, {0, 2}), {2, 1}));
  EXPECT_TRUE(holds(argmax(x, {0, 1}), {0, 2}));
}

TEST_P(Reduce, ProductsAndTruthValues) {
  const Tensor x = stored({2, -3, 0, 4, 0, 0}, {3, 2});
  EXPECT_TRUE(holds(prod(x, 1), {-6, 0, 0}));
  EXPECT_TRUE(matches(any(x, 1), tensor({true, true, false})));
  EXPECT_TRUE(matches(all(x, 1), tensor({true, false, false})));
}

TEST_P(Reduce, LogsumexpSurvivesLargeAndInfiniteValues) {
  const Tensor x = stored({1000, 1000, -kInf, 3, -kInf, -kInf, kInf, 0}, {4, 2});
  EXPECT_TRUE(
      holds(logsumexp(x, 1), {4}, {1000 + std::log(2), 3, -kInf, kInf}, 1000 * kF32Epsilon));
}

TEST_P(Reduce, VarianceDividesByTheCountLessDdofWhichIsZeroByDefault) {
  const Tensor x = floats({1, 5});
  EXPECT_TRUE(holds_scalar(var(x), 4));
  EXPECT_TRUE(holds_scalar(var(x, 0, {.ddof = 1}), 8));
  EXPECT_TRUE(holds(stddev(x, 0, {.keepdims = true}), {2}));
  EXPECT_TRUE(holds_scalar(var(floats({1}), 0, {.ddof = 1}), kNan));
}

TEST_P(Reduce, NormsOfEachOrder) {
  const Tensor x = floats({3, 0, -4});
  EXPECT_TRUE(holds_scalar(norm(x), 5));
  EXPECT_TRUE(holds_scalar(norm(x, 0, {.p = 0}), 2));
  EXPECT_TRUE(holds_scalar(norm(x, 0, {.p = 1}), 7));
  EXPECT_TRUE(holds_scalar(norm(x, 0, {.p = 3}), std::cbrt(91), 4 * kFewRoundings));
  EXPECT_TRUE(holds_scalar(norm(x, 0, {.p = kInf}), 4));
  EXPECT_TRUE(holds_scalar(norm(x, 0, {.p = -kInf}), 0));
}

TEST_P(Reduce, RunningSumsAndProducts) {
  const Tensor x = counting({2, 3}) + 1;
  EXPECT_TRUE(holds(cumsum(x, 0), {2, 3}, {1, 2, 3, 5, 7, 9}));
  EXPECT_TRUE(holds(cumprod(x, -1), {2, 3}, {1, 2, 6, 4, 20, 120}));
}

TEST_P(Reduce, SortingIsStableAndCountsNanAsTheLargest) {
  const Tensor x = floats({2, kNan, -1, kInf, 2});
  EXPECT_TRUE(holds(sort(x), {-1, 2, 2, kInf, kNan}));
  EXPECT_TRUE(matches(argsort(x), tensor<std::int64_t>({2, 0, 4, 3, 1})));
  EXPECT_TRUE(holds(argsort(x, 0, {.descending = true}), {1, 3, 0, 4, 2}));
  EXPECT_TRUE(matches(argsort(floats(std::vector(300, 1.0))), arange(300)));
}

TEST_P(Reduce, TopkGivesValuesInOrderWithTheirPositions) {
  const Tensor x = stored({1, 8, 9, 2, 5, 4}, {3, 2});
  const auto [values, indices] = topk(x, 2, 0);
  EXPECT_TRUE(holds(values, {2, 2}, {9, 8, 5, 4}));
  EXPECT_TRUE(holds(indices, {2, 2}, {1, 0, 2, 2}));
  EXPECT_TRUE(holds(topk(x, 1, -1, {.largest = false}).values, {3, 1}, {1, 2, 4}));
}

TEST(ReduceErrors, NameTheOperationAndWhatIsWrong) {
  EXPECT_TRUE(fails([] { sum(zeros({2, 3}), 5); }, {"sum:", "5"}));
  EXPECT_TRUE(fails([] { mean(zeros({2, 3}), {1, -1}); }, {"mean:"}));
  EXPECT_TRUE(fails([] { eval(argmax(zeros({2, 0}), 1)); }, {"argmax:", "[2, 0]"}));
}

}  // namespace
}  // namespace weft::test
