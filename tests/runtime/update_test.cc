#include <weft/compile.h>
#include <weft/grad.h>
#include <weft/nn.h>
#include <weft/ops.h>
#include <weft/update.h>

#include <atomic>
#include <thread>

#include "support/checks.h"
#include "support/dtypes.h"

namespace weft::test {
namespace {

using X = const Tensor&;

WEFT_SUITE_ON_EACH_DEVICE(AddUpdate);

TEST_P(AddUpdate, ScalesBothSidesAddsABiasAndYieldsTheNewValue) {
  Variable dest(floats({1, 2}));
  EXPECT_TRUE(holds(add_update(dest, floats({10, 20})), {11, 22}));
  EXPECT_TRUE(
      holds(add_update(dest, floats({1, 2}), {.alpha = 2, .beta = -1, .bias = 100}), {121, 142}));
  EXPECT_TRUE(holds(dest, {121, 142}));
}

TEST_P(AddUpdate, TakesEveryNumericDType) {
  for (const DType dtype : kEachNumericDType) {
    Variable dest(stored({1, 2}, {2}, dtype));
    add_update(dest, stored({3, 4}, {2}, dtype), {.alpha = 2, .beta = 10, .bias = 1});
    EXPECT_TRUE(matches(dest, stored({33, 45}, {2}, dtype)));
  }
}

TEST_P(AddUpdate, KeepsEveryBitOfAWideInteger) {
  constexpr std::int64_t kHuge = (std::int64_t{1} << 60) + 1;
  Variable dest(tensor({kHuge}));
  add_update(dest, full({}, 1), {.alpha = 2.0});
  EXPECT_TRUE(matches(dest, tensor({(2 * kHuge) + 1})));
}

TEST_P(AddUpdate, StaysAtItsAddress) {
  if (!chosen_gpus().empty()) GTEST_SKIP() << "the host sees only copies of a GPU's memory";
  Variable dest(counting({1000}));
  const void* address = address_of(dest);
  const auto step = [&](X delta) { add_update(dest, delta, {.alpha = 2}); };
  step(ones({1000}));
  EXPECT_EQ(address_of(dest), address);
  compile(step)(ones({1000}));
  EXPECT_EQ(address_of(dest), address);
  EXPECT_TRUE(matches(dest, counting({1000}) * 4 + 3));
}

TEST_P(AddUpdate, ItsFourSettingsChangeWithNoNewPlan) {
  Variable dest(floats({1}));
  int traces = 0;
  const auto step = compile([&](X alpha, X beta, X bias, X enabled) {
    ++traces;
    return add_update(dest, floats({10}), {alpha, beta, bias, enabled});
  });
  EXPECT_TRUE(holds(step(1.0, 1.0, 0.0, true), {11}));
  EXPECT_TRUE(holds(step(2.0, 0.5, 3.0, true), {30}));
  EXPECT_TRUE(holds(step(kNan, kNan, kNan, false), {30}));
  EXPECT_TRUE(holds(step(0.0, 0.0, 7.0, true), {7}));
  EXPECT_EQ(traces, 1);
}

TEST_P(AddUpdate, AnAlphaOfZeroDiscardsNanAndInfinity) {
  const auto step = [](Variable& dest, const Operand& alpha) {
    return add_update(dest, floats({1, 2}), {.alpha = alpha});
  };
  Variable first(floats({kNan, kInf}));
  Variable second = first.clone();
  EXPECT_TRUE(holds(step(first, 0), {1, 2}));
  EXPECT_TRUE(holds(compile([&](X alpha) { return step(second, alpha); })(0.0), {1, 2}));
}

TEST_P(AddUpdate, AFractionalSettingOnIntegersFailsTheRunThatSeesIt) {
  Variable dest(tensor({1}));
  const auto step =
      compile([&](X alpha, X beta, X bias) { add_update(dest, tensor({1}), {alpha, beta, bias}); });
  step(2.0, 3.0, 4.0);
  EXPECT_TRUE(fails([&] { step(0.5, 1.0, 0.0); }, {"add_update:"}));
  EXPECT_TRUE(fails([&] { step(1.0, 0.5, 0.0); }, {"add_update:"}));
  EXPECT_TRUE(fails([&] { step(1.0, 1.0, 0.5); }, {"add_update:"}));
  EXPECT_TRUE(fails([&] { add_update(dest, tensor({1}), {.beta = 0.5}); }, {"add_update:"}));
  step(1.0, 1.0, 0.0);
  EXPECT_TRUE(holds(dest, {10}));
}

TEST_P(AddUpdate, DeltaBroadcastsButDestDoesNot) {
  Variable dest(zeros({2, 2}));
  EXPECT_TRUE(holds(add_update(dest, floats({1, 2})), {2, 2}, {1, 2, 1, 2}));
  EXPECT_TRUE(
      fails([&] { add_update(dest, ones({3, 2, 2})); }, {"add_update:", "[2, 2]", "[3, 2, 2]"}));
}

TEST_P(AddUpdate, DeltaMayHaveAShapeThatDependsOnData) {
  Variable dest(zeros({2}));
  const Tensor x = floats({5, -1, 7});
  add_update(dest, masked_select(x, x > 0));
  add_update(dest, masked_select(x, x < 0));
  EXPECT_TRUE(holds(dest, {4, 6}));
}

TEST_P(AddUpdate, DeltaMayComeFromAnotherDevice) {
  Variable dest(floats({1}).to("cpu"));
  add_update(dest, floats({10}).to("reference") * 2);
  EXPECT_TRUE(holds(dest, {21}));
}

TEST_P(AddUpdate, AViewOfDestAsDeltaHasTheOldValue) {
  const Tensor start = counting({50, 40});
  Variable dest(start);
  const auto step = [&] { add_update(dest, dest[3]); };
  step();
  compile(step)();
  EXPECT_TRUE(matches(dest, start + 3 * start[3]));
}

TEST_P(AddUpdate, AnEarlierReadKeepsTheOldValueAndALaterOneHasTheNew) {
  Variable dest(floats({1}));
  const auto step = [&] {
    const Tensor before = dest * 10;
    add_update(dest, floats({1}));
    return concat({before, dest * 10});
  };
  const Tensor lazy = step();
  EXPECT_TRUE(holds(compile(step)(), {20, 30}));
  EXPECT_TRUE(holds(lazy, {10, 20}));
}

TEST_P(AddUpdate, ASliceOfTheNewValueSharesItsMemory) {
  Variable dest(counting({4, 100}));
  const Tensor row = add_update(dest, ones({}))[2];
  EXPECT_EQ(address_of(row), static_cast<const float*>(address_of(dest)) + 200);
  add_update(dest, ones({}));
  EXPECT_TRUE(matches(row, counting({100}) + 201)) << "the slice is still a snapshot";
}

TEST_P(AddUpdate, HappensInProgramOrderWhetherOrNotItIsRead) {
  Variable dest(floats({0}));
  compile([&] {
    for (const double digit : {1, 2, 3}) add_update(dest, floats({digit}), {.alpha = 10});
  })();
  EXPECT_TRUE(holds(dest, {123}));
}

TEST_P(AddUpdate, GradientsGoAroundIt) {
  Variable dest(floats({10, 20}));
  const auto gradient = grad([&](X x) { return sum(add_update(dest, stop_gradient(x)) + x); });
  EXPECT_TRUE(holds(gradient(floats({1, 2})), {1, 1}));
  EXPECT_TRUE(holds(compile(gradient)(floats({1, 2})), {1, 1}));
  EXPECT_TRUE(holds(dest, {12, 24}));
}

struct Net {
  explicit Net(int value)
      : weight(full({40, 40}, value, DType::f32)),
        running_mean(full({1}, value, DType::f32), {.frozen = true}),
        steps(full({1}, value)) {}

  Variable weight, running_mean, steps;
  WEFT_FIELDS(weight, running_mean, steps)
};

/// One number from each variable.
Tensor sample(const Net& net) {
  return concat({narrow(net.weight[0], 0, 0, 1), net.running_mean, net.steps});
}

WEFT_SUITE_ON_EACH_DEVICE(CopyWeights);

TEST_P(CopyWeights, CopiesEveryVariableAndLeavesTheTwoApart) {
  Net to(0);
  Net from(8);
  to.running_mean.assign(floats({kNan}));
  copy_weights(to, from);
  add_update(from.weight, ones({}));
  EXPECT_TRUE(holds(sample(to), {8, 8, 8}));
  EXPECT_TRUE(holds(sample(from), {9, 8, 8}));
}

TEST_P(CopyWeights, BlendsFloatsByARunTimeTauAndCopiesIntegers) {
  Net to(0);
  const Net from(8);
  const auto blend = compile([&](X tau) { copy_weights(to, from, {.tau = tau}); });
  blend(0.25);
  EXPECT_TRUE(holds(sample(to), {2, 2, 8}));
  blend(0.5);
  EXPECT_TRUE(holds(sample(to), {5, 5, 8}));
}

TEST_P(CopyWeights, ChangesNothingIfTheModulesDiffer) {
  Net to(0);
  Net from(8);
  from.steps.assign(zeros({3}, DType::i64));
  EXPECT_TRUE(fails([&] { copy_weights(to, from); }, {"copy_weights:", "steps", "[1]", "[3]"}));
  EXPECT_TRUE(fails([&] { copy_weights(to, nn::Linear(40, 40)); }, {"copy_weights:"}));
  EXPECT_TRUE(holds(sample(to), {0, 0, 0}));
}

TEST_P(CopyWeights, GetsThroughWhileReadersSeeAllOfItOrNone) {
  WEFT_NEEDS(kThreads);
  Net target(0);
  const auto read =
      compile([&](X x) { return amax(matmul(x, target.weight)) - 40 * target.running_mean; });
  std::atomic<int> reads = 0;
  const auto keep_reading = [&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++reads) EXPECT_TRUE(holds(read(ones({8, 40})), {0}));
  };
  const std::jthread first(keep_reading);
  const std::jthread second(keep_reading);
  while (reads < 2) std::this_thread::yield();
  for (int value = 1; value <= 50; ++value) copy_weights(target, Net(value));
  EXPECT_TRUE(holds(sample(target), {50, 50, 50}));
}

}  // namespace
}  // namespace weft::test
