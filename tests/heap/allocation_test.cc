#include <weft/device.h>
#include <weft/update.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "heap/heap.h"
#include "support/checks.h"
#include "support/echo.h"
#include "support/models.h"

namespace weft::test {
namespace {

std::int64_t allocations_in(detail::FunctionRef<void()> action) {
  const std::int64_t before = heap::allocations();
  action();
  return heap::allocations() - before;
}

template <class Model, class Optimizer>
std::int64_t allocations_in_steady_state(std::int64_t batch, const auto& options) {
  const Model model;
  Optimizer optimizer(model, options);
  const auto step = compile(training_step(model, optimizer));
  const Tensor images = noise(Model::input_sizes(batch));
  const Tensor labels = random_labels(batch, kClasses);
  Tensor loss;
  const auto train = [&] {
    for (int done = 0; done < 4; ++done) {
      loss = step(images, labels);
      loss.item<float>();
    }
  };
  EXPECT_GT(allocations_in(train), 0) << "tracing allocates, so the counter is not working";
  return allocations_in(train);
}

class SteadyState : public testing::TestWithParam<int> {
  ScopedDevice device_{{"cpu"}};
  ScopedThreads threads_{GetParam()};
};

TEST_P(SteadyState, ALeNetStepAllocatesNothing) {
  const optim::SgdOptions options{.lr = 0.05, .momentum = 0.9};
  EXPECT_EQ((allocations_in_steady_state<LeNet, optim::Sgd>(100, options)), 0);
}

TEST_P(SteadyState, AnMlpStepAllocatesNothing) {
  EXPECT_EQ((allocations_in_steady_state<Mlp, optim::AdamW>(128, optim::AdamWOptions())), 0);
}

TEST_P(SteadyState, WritingIntoTheCallersMemoryAllocatesNothingAfterTheFirstCall) {
  const LeNet net;
  const auto classify =
      compile([&](const Tensor& x, const Tensor& scale) { return net(x) * scale; });
  const std::vector<float> images = noise(LeNet::input_sizes(16)).to_vector<float>();
  std::vector<float> scores(16 * kClasses);
  double scale = 1;
  const auto call = [&] {
    classify.into({MemoryView(scores.data(), {16, kClasses})},
                  MemoryView(images.data(), {16, 1, 28, 28}), scale++);
  };
  call();
  EXPECT_EQ(allocations_in(call), 0);
}

INSTANTIATE_TEST_SUITE_P(Threads, SteadyState, testing::Values(1, 3),
                         testing::PrintToStringParamName());

TEST(RunnerMemory, IsNeitherAllocatedNorFreedByARunOrAReset) {
  Echo echo;
  const auto calls_to_the_heap = [&] {
    const std::int64_t before = heap::allocations() + heap::frees();
    echo.play();
    return heap::allocations() + heap::frees() - before;
  };
  EXPECT_EQ(calls_to_the_heap(), 0);
  for (int load = 0; load < 3; ++load) {
    add_update(echo.mix.weight, ones({}));
    echo.runner.refresh_weights();
    EXPECT_EQ(calls_to_the_heap(), 0) << "after new weights";
  }
}

// In a process of its own, this meets whatever the library sets up on first use.
TEST(RunnerMemory, IsNotAllocatedByTheFirstRunThatHasManyTasks) {
  const ScopedDevice device({"cpu"});
  const nn::LSTM lstm(1, 16);
  const nn::Conv1d conv(16, 1, 3, {.padding = 1});
  const auto effect = [&](const Tensor& x) {
    return permute(conv(softmax(permute(lstm(x, nn::eval).output, {1, 2, 0}))), {2, 0, 1});
  };
  constexpr int kFrames = 4096;
  std::vector<float> samples(kFrames);
  const MemoryView block(samples.data(), {kFrames, 1, 1});
  Runner runner(trace(effect, {{DType::f32, {kFrames, 1, 1}}}), {block}, {block});
  EXPECT_EQ(allocations_in([&] { runner.run({block}, {block}); }), 0);
}

TEST(Caches, ANewScalarCostsNoNewPlan) {
  const Tensor x = counting({5});
  const auto cost_of = [&](double scalar) {
    return allocations_in([&] { eval(exp(x * scalar) + scalar); });
  };
  release_caches();
  const std::int64_t planned = cost_of(0.3);
  const std::int64_t repeated = cost_of(0.3);
  EXPECT_LT(repeated, planned);
  for (const double scalar : {0.4, 5.0, -7.0}) EXPECT_LE(cost_of(scalar), repeated) << scalar;
}

TEST(Caches, StopGrowingAndCanBeReleased) {
  const auto blocks_after = [](std::int64_t first_size, std::int64_t last_size) {
    for (std::int64_t size = first_size; size < last_size; ++size) eval(sum(ones({size})));
    return heap::allocations() - heap::frees();
  };
  release_caches();
  const std::int64_t empty = blocks_after(0, 0);
  const std::int64_t filled = blocks_after(2, 1500) - empty;
  EXPECT_LT(blocks_after(1500, 3000) - empty, filled + (filled / 4));
  release_caches();
  EXPECT_LT(blocks_after(0, 0) - empty, filled / 4);
}

/// A count, unlike a time, is the same on every run. bench/growth.cc has the times.
TEST(Planning, AllocatesInProportionToTheNodes) {
  const auto cost_of = [](int layers) {
    std::vector<nn::Linear> net;
    for (int i = 0; i < layers; ++i) net.emplace_back(8, 8);
    optim::Sgd sgd(net, {.lr = 0.1});
    const auto step = compile([&](const Tensor& x) {
      return sgd.minimize([&] {
        Tensor y = x;
        for (const nn::Linear& layer : net) y = y + tanh(layer(y));
        return mean(y);
      });
    });
    return allocations_in([&] { step(ones({4, 8})); });
  };
  EXPECT_LT(cost_of(400), 11 * cost_of(40));
}

/// Makes WEFT_CALLS calls, in rounds that each take all of WEFT_SHAPES shapes in a new order.
void expect_flat_memory(const std::function<Tensor(const Tensor&)>& call) {
  std::vector<std::int64_t> batches(setting("WEFT_SHAPES", 50));
  std::iota(batches.begin(), batches.end(), 1);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): tests are seeded.
  const Tensor rows = noise(SmallNet::input_sizes(std::ssize(batches)));
  const auto most_bytes_in = [&](std::uint64_t rounds) {
    std::int64_t most = 0;
    for (std::uint64_t round = 0; round < rounds; ++round) {
      std::ranges::shuffle(batches, random);
      for (const std::int64_t batch : batches) eval(call(slice(rows, 0, 0, batch)));
      most = std::max(most, heap::live_bytes());
    }
    return most;
  };
  const std::uint64_t rounds = setting("WEFT_CALLS", 2000) / batches.size();
  const std::int64_t early = most_bytes_in(rounds / 10);
  const std::int64_t late = most_bytes_in(rounds - (rounds / 10));
  std::cout << "Live bytes: " << early << " in the first tenth, and then " << late << '\n';
  EXPECT_LT(late, early + (early / 20));
}

TEST(FlatMemory, InCompiledCalls) {
  const SmallNet net;
  expect_flat_memory(compile([&](const Tensor& x) { return net(x); }));
}

TEST(FlatMemory, InUncompiledTraining) {
  const SmallNet net;
  optim::AdamW adamw(net);
  expect_flat_memory(
      [&](const Tensor& x) { return adamw.minimize([&] { return mean(square(net(x))); }); });
}

}  // namespace
}  // namespace weft::test
