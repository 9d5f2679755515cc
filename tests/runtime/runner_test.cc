#include <weft/device.h>
#include <weft/ops.h>
#include <weft/random.h>
#include <weft/runner.h>
#include <weft/update.h>

#include <array>
#include <atomic>
#include <set>
#include <thread>

#include "support/checks.h"

namespace weft::test {
namespace {

using enum DType;
using X = const Tensor&;

/// A runner of a graph from one number to one number.
struct Stream {
  explicit Stream(const Graph& graph)
      : runner(graph, {MemoryView(&in, {1})}, {MemoryView(&out, {1})}) {}

  float operator()(float x) {
    in = x;
    runner.run({MemoryView(&in, {1})}, {MemoryView(&out, {1})});
    return out;
  }

  float in = 0;
  float out = 0;
  Runner runner;
};

/// Adds each input, times a weight, to a total.
struct Accumulator {
  Variable total{floats({100})};
  Variable weight{full({1, 1}, 2.0)};
  Graph graph =
      trace([this](X x) { return add_update(total, matmul(x, weight * 1)); }, {{f32, {1}}});
};

WEFT_SUITE_ON_EACH_DEVICE(Runners);

TEST_P(Runners, EachKeepsItsOwnStateFromRunToRun) {
  const Accumulator model;
  Stream first(model.graph);
  Stream second(model.graph);
  EXPECT_EQ(first(1), 102);
  EXPECT_EQ(first(2), 106);
  EXPECT_EQ(second(5), 110);
  EXPECT_TRUE(holds(model.total, {100}));
}

TEST_P(Runners, ResetToTheStateThatTheyWereMadeWith) {
  Accumulator model;
  Stream stream(model.graph);
  model.total.assign(floats({0}));
  EXPECT_EQ(stream(1), 102);
  stream.runner.reset();
  EXPECT_EQ(stream(1), 102);
}

TEST_P(Runners, KeepTheirWeightsUntilRefreshedAndTheirStateThroughIt) {
  Accumulator model;
  Stream stream(model.graph);
  add_update(model.weight, full({}, 8.0));
  EXPECT_EQ(stream(1), 102);
  stream.runner.refresh_weights();
  EXPECT_EQ(stream(1), 112);
}

TEST_P(Runners, SeeAllOfARefreshOrNone) {
  WEFT_NEEDS(kThreads);
  Variable a(zeros({1, 200}));
  Variable b(zeros({1, 200}));
  Stream gap(trace([&](X x) { return sum(matmul(x, a) - matmul(x, b), 0, {.keepdims = true}); },
                   {{f32, {1}}}));
  std::atomic<bool> is_loading = true;
  const std::jthread loader([&] {
    for (int load = 0; load < 50; ++load) {
      add_update(a, ones({}));
      add_update(b, ones({}));
      gap.runner.refresh_weights();
    }
    is_loading = false;
  });
  do {
    ASSERT_EQ(gap(1), 0);
  } while (is_loading);
}

TEST_P(Runners, DrawFreshNumbersAndRepeatThemAfterAReset) {
  Stream noisy(trace([](X x) { return x + uniform({1}); }, {{f32, {1}}}));
  const float first = noisy(0);
  EXPECT_NE(noisy(0), first);
  noisy.runner.reset();
  EXPECT_EQ(noisy(0), first);
}

TEST_P(Runners, DrawNumbersOfTheirOwn) {
  const Graph graph = trace([](X x) { return x + uniform({1}); }, {{f32, {1}}});
  Stream first(graph), second(graph);
  std::set<float> drawn;
  for (int i = 0; i < 5; ++i) drawn.insert({first(0), second(0), uniform({}).item<float>()});
  EXPECT_EQ(drawn.size(), 15);
}

TEST_P(Runners, ShareTheirStateAndWeightsAmongSizes) {
  Variable last(floats({0})), gain(floats({1}));
  const auto delay = [&](std::span<const Tensor> x) {
    const Tensor all = concat({last, x[0]});
    last.assign(slice(all, 0, x[0].size(0), all.size(0)));
    return Tensors{slice(all, 0, 0, x[0].size(0)) * gain};
  };
  std::array<float, 6> samples{1, 2, 3, 4, 5, 6};
  const auto block = [&](int first, int count) { return MemoryView(&samples.at(first), {count}); };
  Runner runner([&](const std::vector<TensorType>& types) { return Graph(types, delay); },
                {block(0, 1)}, {block(0, 1)});
  runner.run({block(0, 1)}, {block(0, 1)});
  gain.assign(floats({10}));
  runner.prepare({block(0, 2)}, {block(0, 2)});
  runner.run({block(1, 2)}, {block(1, 2)});
  runner.refresh_weights();
  runner.run({block(3, 1)}, {block(3, 1)});
  runner.run({block(4, 2)}, {block(4, 2)});
  EXPECT_EQ(samples, (std::array<float, 6>{0, 1, 2, 30, 40, 50}));
  EXPECT_TRUE(fails([&] { runner.run({block(0, 3)}, {block(0, 3)}); }, {"[3]", "prepare()"}));
  EXPECT_TRUE(fails([&] { runner.run({block(0, 2)}, {block(0, 1)}); },
                    {"output 0 is f32[1]", "nearest plan is for f32[2]"}));
  last = Variable(floats({0}));
  EXPECT_TRUE(fails([&] { runner.prepare({block(0, 3)}, {block(0, 3)}); }, {"replaced"}));
}

TEST_P(Runners, RefuseToRefreshALayerThatWasReplaced) {
  Accumulator model;
  Stream stream(model.graph);
  model.weight = Variable(full({1, 1}, 3.0));
  EXPECT_TRUE(fails([&] { stream.runner.refresh_weights(); }, {"replaced", "copy_weights"}));
  EXPECT_EQ(stream(1), 102);
}

TEST_P(Runners, OutliveTheirGraphAndTheCaches) {
  Stream stream(Accumulator().graph);
  release_caches();
  EXPECT_EQ(stream(1), 102);
}

TEST_P(Runners, KeepTheirStateThroughARunThatThrows) {
  Variable runs(floats({0}));
  Stream stream(
      trace([&](X x) { return add_update(runs, ones({})) + take(zeros({17}), cast(x, i64)); },
            {{f32, {1}}}));
  EXPECT_EQ(stream(0), 1);
  EXPECT_TRUE(fails([&] { stream(23); }, {"23", "17"}));
  EXPECT_EQ(stream(0), 2);
}

TEST_P(Runners, TakeNamedSizesAndStridesFromTheViewsWhichMayThenMoveOrCoincide) {
  std::array<float, 6> frames{1, 10, 2, 20, 3, 30};
  const auto channel = [&](std::size_t index) { return MemoryView(&frames.at(index), {3}, {2}); };
  Runner reverse(trace([](X x) { return flip(x) + 1; }, {{f32, {"frames"}}}), {channel(0)},
                 {channel(1)});
  EXPECT_EQ(frames, (std::array<float, 6>{1, 10, 2, 20, 3, 30}));
  reverse.run({channel(1)}, {channel(0)});
  EXPECT_EQ(frames, (std::array<float, 6>{31, 10, 21, 20, 11, 30}));
  reverse.run({channel(1)}, {channel(1)});
  EXPECT_EQ(frames, (std::array<float, 6>{31, 31, 21, 21, 11, 11}));
}

TEST_P(Runners, GiveTheSameBitsOnAnyNumberOfThreads) {
  const Graph graph = trace([](X x) { return sum(matmul(x, x), 0); }, {{f32, {128, 128}}});
  const std::vector<float> x = noise({128, 128}).to_vector<float>();
  const auto run_on = [&](int threads) {
    std::vector<float> y(128);
    const MemoryView in(x.data(), {128, 128});
    const MemoryView out(y.data(), {128});
    Runner(graph, {in}, {out}, {.threads = threads}).run({in}, {out});
    return y;
  };
  EXPECT_EQ(run_on(3), run_on(1));
}

TEST(RunnerErrors, TheViewsMustBeLaidOutAsPlanned) {
  std::array<float, 6> memory{};
  const MemoryView planned(memory.data(), {3});
  const Graph graph = trace([](X x) { return x + 1; }, {{f32, {3}}});
  Runner runner(graph, {planned}, {planned});
  for (const MemoryView& other :
       {MemoryView(memory.data(), {2}), MemoryView(memory.data(), {3}, {2}),
        MemoryView(memory.data(), i32, {3})}) {
    EXPECT_TRUE(fails([&] { runner.run({other}, {planned}); }, {"Runner"}));
    EXPECT_TRUE(fails([&] { runner.run({planned}, {other}); }, {"Runner"}));
  }
  EXPECT_TRUE(fails([&] { runner.run({planned, planned}, {planned}); }, {"Runner"}));
  EXPECT_TRUE(fails([&] { Runner(graph, {planned}, {MemoryView(memory.data(), {2})}); },
                    {"Runner", "[3]", "[2]"}));
  EXPECT_EQ(memory, (std::array<float, 6>{}));
}

}  // namespace
}  // namespace weft::test
