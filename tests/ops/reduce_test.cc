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

TEST(ReduceErrors, NameTheOperationAndWhatIsWrong) {
  EXPECT_TRUE(fails([] { sum(zeros({2, 3}), 5); }, {"sum:", "5"}));
  EXPECT_TRUE(fails([] { mean(zeros({2, 3}), {1, -1}); }, {"mean:"}));
  EXPECT_TRUE(fails([] { eval(argmax(zeros({2, 0}), 1)); }, {"argmax:", "[2, 0]"}));
}

WEFT_SUITE_ON_EACH_DEVICE(Learn);

constexpr double kFewRoundings = 8 * kF32Epsilon;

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
  for (const DType dtype : {u8, u16, u32, u64, i8, i16, i32, i64}) {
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

TEST_P(Learn, ALabelOutOfRangeGivesTheValueAndTheBound) {
  const Tensor logits = zeros({2, 17});
  EXPECT_TRUE(fails([&] { eval(cross_entropy(logits, tensor({0, 23}))); }, {"23", "17"}));
  EXPECT_TRUE(fails([&] { eval(cross_entropy(logits, tensor({-1, 0}))); }, {"-1", "17"}));
}

TEST_P(Learn, AccuracyIsTheShareOfRightRows) {
  const Tensor logits = stored({1, 0, 0, 1, 0, 1, 2, 2}, {4, 2});
  EXPECT_TRUE(matches(accuracy(logits, tensor({0, 1, 0, 0})), full({}, 0.75)));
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
