#include <weft/device.h>
#include <weft/profile.h>
#include <weft/random.h>
#include <weft/update.h>

#include <algorithm>
#include <array>
#include <thread>

#include "support/gpus.h"
#include "support/models.h"

namespace weft::test {
namespace {

using X = const Tensor&;

WEFT_SUITE_ON_EACH_GPU(GpuRuntime);

TEST_P(GpuRuntime, IsListedAndHasAShortName) {
  const std::string name = default_device(), family = name.substr(0, name.find(':'));
  const std::vector<DeviceInfo> listed = devices();
  EXPECT_NE(std::ranges::find(listed, name, &DeviceInfo::name), listed.end());
  EXPECT_EQ(floats({1}).to(family).device(), family + ":0");
  EXPECT_TRUE(fails([&] { set_default_device(family + ":99"); }, {family + ":99", name}));
}

TEST_P(GpuRuntime, ValuesAndGradientsCrossToTheCpuAndBack) {
  const std::string gpu = default_device();
  const ScopedDevice scope({"cpu"});
  const auto cube = [&](X x) { return sum((square(x).to(gpu) * 1).to("cpu") * x); };
  EXPECT_TRUE(holds(grad(cube)(floats({2}).to("cpu")), {12}));
  Variable total(floats({1, 2}).to(gpu));
  const auto add = compile([&](X x) { return add_update(total, (x * 2).to(gpu)).to("cpu") + 1; });
  add(floats({1, 1}));
  EXPECT_TRUE(holds(add(floats({1, 1})), {6, 7}));
  EXPECT_TRUE(holds(total, {5, 6}));
}

TEST_P(GpuRuntime, AVariableFollowsTheDefaultDeviceWithoutGoingStale) {
  Variable count(floats({0}));
  const auto step = compile([&] { return add_update(count, floats({1})); });
  for (int round = 1; round <= 3; ++round) {
    step();
    const ScopedDevice scope({"cpu"});
    EXPECT_TRUE(holds(step(), {2.0 * round}));
  }
}

TEST_P(GpuRuntime, SlicesOfAResultAreRightAtAnyOffset) {
  const Tensor whole = counting({200'000}) + 1;
  eval(whole);
  for (const int start : {0, 1, 4}) {
    const Tensor part = narrow(whole, 0, start, 160'000);
    eval(part);
    EXPECT_EQ(amin(part * 2).item<int>(), 2 * (start + 1));
    EXPECT_EQ(part.span<float>().back(), start + 160'000);
  }
}

TEST_P(GpuRuntime, AReplayReadsEachCallsOwnArguments) {
  const auto scale = compile([](X x, X by) { return x * by; });
  Tensors results;
  for (int i = 0; i < 200; ++i) results.push_back(scale(floats({1.0 * i, 1}), i + 0.5));
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(holds(results[i], {i * (i + 0.5), i + 0.5}));
}

TEST_P(GpuRuntime, ALoopTooLongForOneSubmissionRuns) {
  const auto [last, all] =
      scan([](X carry, X row) { return std::pair(carry + row, carry); }, zeros({}), ones({9000}));
  EXPECT_TRUE(holds_scalar(last, 9000));
  EXPECT_TRUE(matches(all, counting({9000})));
}

TEST_P(GpuRuntime, ThreadsShareACompiledFunction) {
  const auto twice = compile([](X x) { return sum(x * 2); });
  std::array<int, 4> right{};
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&, t] {
        for (int i = 0; i < 50; ++i)
          right.at(t) += twice(floats({1.0 * t, 1.0 * i})).item<int>() == 2 * (t + i) ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(right, (std::array{50, 50, 50, 50}));
}

TEST_P(GpuRuntime, RunningOutOfMemoryIsAnErrorThatLosesNothing) {
  Variable x(floats({1}));
  EXPECT_TRUE(fails([&] { x.assign(x + zeros({std::int64_t{1} << 38})); },
                    {default_device(), "out of memory"}));
  release_caches();
  EXPECT_TRUE(holds(x + 1, {2}));
}

TEST_P(GpuRuntime, WhatDependsOnlyOnWeightsIsComputedAgainOnlyWhenTheyChange) {
  Variable weight(floats({0, 0}));
  const auto apply = compile([&](X x) { return x * cumsum(weight + 1, 0); });
  const auto train = compile([&] { return add_update(weight, ones({2})); });
  const auto kernels_in_a_call = [&](const std::vector<double>& want) {
    const Profiler profiler;
    EXPECT_TRUE(holds(apply(floats({1, 1})), want));
    return profiler.kernels().size();
  };
  EXPECT_EQ(kernels_in_a_call({1, 2}), 3);
  EXPECT_EQ(kernels_in_a_call({1, 2}), 1);
  train();
  EXPECT_EQ(kernels_in_a_call({2, 4}), 3);
  weight.assign(floats({2, 0}));
  EXPECT_EQ(kernels_in_a_call({3, 4}), 3);

  std::array<float, 2> memory{};
  weight.point_at(MemoryView(memory.data(), {2}));
  kernels_in_a_call({1, 2});
  memory[0] = 4;
  kernels_in_a_call({5, 6});
}

template <class Model>
void expect_the_losses_of_the_cpu(const auto& make_optimizer) {
  const auto losses = [&] {
    manual_seed(1);
    const Model model;
    auto optimizer = make_optimizer(model);
    const auto step = compile(training_step(model, optimizer));
    std::vector<double> each;
    for (int i = 0; i < 5; ++i)
      each.push_back(
          step(noise(Model::input_sizes(16)), random_labels(16, kClasses)).template item<double>());
    return each;
  };
  const std::vector<double> on_the_gpu = losses();
  const ScopedDevice scope({"cpu"});
  EXPECT_TRUE(holds(floats(on_the_gpu), {5}, losses(), 1e-4));
  EXPECT_LT(on_the_gpu.back(), on_the_gpu.front());
}

TEST_P(GpuRuntime, LeNetTrainsAsOnTheCpu) {
  expect_the_losses_of_the_cpu<LeNet>(
      [](const LeNet& net) { return optim::Sgd(net, {.lr = 0.05, .momentum = 0.9}); });
}

TEST_P(GpuRuntime, AnMlpTrainsAsOnTheCpu) {
  expect_the_losses_of_the_cpu<Mlp>([](const Mlp& net) { return optim::AdamW(net); });
}

WEFT_SUITE_ON_EACH_GPU(GpuFaults);

/// Adds an entry of a table to a total.
struct Tally {
  Variable total{floats({0})};
  Tensor table = floats({1, 10, 100});
  std::function<Tensor(X)> step =
      compile([this](X at) { return add_update(total, take(table, at)) * 1; });
};

TEST_P(GpuFaults, ComeAtTheNextReadAndStopEveryLaterWrite) {
  Tally tally;
  const Tensor before = tally.step(tensor({0}));
  tally.step(tensor({7}));
  const Tensor snapshot = tally.total;  // The next write cannot be in place.
  tally.step(tensor({1}));
  EXPECT_TRUE(fails([&] { before.item<float>(); }, {"take:", "7", "3"}));
  EXPECT_TRUE(holds(tally.total, {1}));
  EXPECT_TRUE(holds(before, {1}));
  EXPECT_TRUE(holds(tally.step(tensor({2})), {101}));
}

TEST_P(GpuFaults, LeaveNoResultThatCanBeReadAsIfItWereRight) {
  Tally tally;
  const Tensor bad = tally.step(tensor({7})), derived = bad + 1, stopped = tally.step(tensor({0}));
  const Tensor unrelated = floats({1}) + 1;
  eval(derived);
  eval(unrelated);
  EXPECT_TRUE(fails([] { synchronize(); }, {"7"}));
  for (X result : {bad, derived, stopped, bad * 2})
    EXPECT_TRUE(fails([&] { result.item<float>(); }, {"7"}));
  EXPECT_TRUE(holds(unrelated, {2}));
}

TEST_P(GpuFaults, ReachNoOtherThreadUnlessItReadsTheResult) {
  Tally mine, theirs;
  const Tensor bad = mine.step(tensor({7}));
  std::jthread([&] {
    EXPECT_TRUE(holds(theirs.step(tensor({1})), {10}));
    EXPECT_TRUE(fails([&] { bad.item<float>(); }, {"7"}));
  }).join();
  EXPECT_TRUE(fails([] { synchronize(); }, {"7"}));
}

}  // namespace
}  // namespace weft::test
