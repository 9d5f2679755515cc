#include <weft/compile.h>
#include <weft/device.h>
#include <weft/ops.h>
#include <weft/random.h>
#include <weft/update.h>

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

void expect_same_bits_on_any_thread_count(const std::function<Tensors()>& compute) {
  const auto compute_on = [&](int count) {
    const ScopedThreads threads(count);
    const Tensors results = compute();
    eval(results);
    return results;
  };
  const Tensors alone = compute_on(1);
  for (const int count : {2, 5}) {
    EXPECT_TRUE(same_bits(compute_on(count), alone)) << "on " << count << " threads";
  }
}

template <class Model, class Optimizer>
Tensors train_three_steps(std::int64_t batch) {
  manual_seed(1);
  const Model model;
  Optimizer optimizer(model, {.lr = 0.01});
  const auto step = compile(training_step(model, optimizer));
  Tensor loss;
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    loss = step(noise(Model::input_sizes(batch), seed), random_labels(batch, kClasses, seed));
  }
  Tensors results = values_of(model);
  results.push_back(loss);
  return results;
}

TEST(ThreadCount, DoesNotChangeLeNetTraining) {
  expect_same_bits_on_any_thread_count([] { return train_three_steps<LeNet, optim::Sgd>(100); });
}

TEST(ThreadCount, DoesNotChangeMlpTraining) {
  expect_same_bits_on_any_thread_count([] { return train_three_steps<Mlp, optim::AdamW>(128); });
}

TEST(ThreadCount, DoesNotChangeALargeMatmul) {
  const Tensor a = noise({301, 2500}, 1);
  const Tensor b = noise({2500, 259}, 2);
  expect_same_bits_on_any_thread_count([&] { return Tensors{matmul(a, b)}; });
}

TEST(ThreadCount, DoesNotChangeALargeSum) {
  const Tensor x = noise({2003, 1001});
  expect_same_bits_on_any_thread_count([&] { return Tensors{sum(x), sum(x, 0), sum(x, 1)}; });
}

TEST(ThreadCount, DoesNotChangeScattersScansSortsOrNorms) {
  const Tensor x = noise({300, 700});
  const Tensor indices = reshape(random_labels(300 * 700, 5), {300, 700});
  expect_same_bits_on_any_thread_count([&] {
    return Tensors{scatter_add(x, 0, indices, x),
                   scatter(x, 0, indices, x),
                   cumsum(flatten(x), 0),
                   argsort(indices),
                   var(x, 0),
                   layer_norm(x, {700})};
  });
}

TEST(ThreadCount, MustBePositive) {
  EXPECT_TRUE(fails([] { set_num_threads(-3); }, {"set_num_threads:", "-3"}));
}

TEST(Workers, PassAnErrorToTheCallerAndCarryOn) {
  const ScopedThreads threads(4);
  const auto look_up =
      compile([](const Tensor& indices) { return sum(take(counting({17, 64}), indices)); });
  const Tensor good = zeros({20'000}, DType::i64);
  EXPECT_TRUE(fails([&] { look_up(where(arange(20'000) == 19'000, 23, good)); }, {"23", "17"}));
  EXPECT_TRUE(holds_scalar(look_up(good), 20'000 * 2016, 100));
}

/// The threads of this process that are running or ready to, this one among them.
int busy_threads() {
  int busy = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    busy += status.find(") R ") != std::string::npos ? 1 : 0;
  }
  return busy;
}

TEST(Workers, SleepWhenIdle) {
  WEFT_NEEDS(kThreads);
  if (!std::filesystem::exists("/proc/self/task")) GTEST_SKIP() << "threads cannot be inspected";
  const ScopedThreads threads(4);
  eval(matmul(noise({300, 300}), noise({300, 300})));
  for (int polls = 0; polls < 3000 && busy_threads() > 1; ++polls) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_LE(busy_threads(), 1);
}

/// Runs `work` on several threads at once, and waits for them.
void run_together(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) threads.emplace_back(work, index);
}

TEST(Callers, EachGetsItsOwnResultFromOneCompiledFunction) {
  WEFT_NEEDS(kThreads);
  const Variable weight(ones({64, 64}));
  const auto total = compile([&](const Tensor& x) { return sum(relu(matmul(x, weight))); });
  run_together(4, [&](int index) {
    for (int call = 0; call < 50; ++call) {
      const int rows = 60 + (call % 3);
      EXPECT_TRUE(holds_scalar(total(full({rows, 64}, index, DType::f32)), rows * 4096 * index));
    }
  });
}

TEST(Callers, MayReadOneLazyTensorTogether) {
  WEFT_NEEDS(kThreads);
  for (int round = 0; round < 20; ++round) {
    const Tensor shared = sum(counting({1000}) + round);
    run_together(4, [&](int index) {
      EXPECT_TRUE(holds_scalar(index % 2 == 0 ? shared : shared * 1, 499'500 + (1000 * round)));
    });
  }
}

TEST(Callers, WritersTakeTurns) {
  WEFT_NEEDS(kThreads);
  Variable count(zeros({1000}));
  const auto increment = compile([&] { count.assign(count + 1); });
  run_together(4, [&](int) {
    for (int call = 0; call < 200; ++call) increment();
  });
  EXPECT_TRUE(holds(count, std::vector(1000, 800.0)));
}

TEST(Callers, SeeAllOfAWriteOrNone) {
  WEFT_NEEDS(kThreads);
  Variable a(zeros({48, 48}));
  Variable b(zeros({48, 48}));
  const auto write = [&] {
    a.assign(a + 1);
    b.assign(b + 1);
    return Tensors();
  };
  const auto compiled_write = compile(write);
  const auto gap = compile([&](const Tensor& x) { return amax(abs(matmul(x, a) - matmul(x, b))); });
  std::atomic<bool> is_writing = true;
  const std::jthread writer([&] {
    for (int call = 0; call < 200; ++call) {
      compiled_write();
      transaction(write);
    }
    is_writing = false;
  });
  run_together(2, [&](int) {
    while (is_writing) ASSERT_TRUE(holds_scalar(gap(ones({8, 48})), 0));
  });
  EXPECT_TRUE(holds_scalar(amin(a), 400));
}

TEST(Callers, EightShareAModelWhileItsShapesAndWeightsChange) {
  WEFT_NEEDS(kThreads);
  constexpr int kLargestBatch = 6;
  const std::array<LeNet, 2> versions;
  LeNet served;
  copy_weights(served, versions[0]);
  const auto serve = compile(std::cref(served));
  const Tensor images = noise(LeNet::input_sizes(kLargestBatch));
  const Tensors want{versions[0](images), versions[1](images)};
  eval(want);
  const std::jthread loader([&](const std::stop_token& stop) {
    for (std::size_t turn = 0; !stop.stop_requested(); ++turn)
      copy_weights(served, versions[turn % 2]);
  });
  run_together(8, [&](int index) {
    for (int call = 0; call < 30; ++call) {
      const int rows = 1 + ((index + call) % kLargestBatch);
      const Tensor got = serve(slice(images, 0, 0, rows));
      EXPECT_TRUE(matches(got, slice(want[0], 0, 0, rows), 1e-5) ||
                  matches(got, slice(want[1], 0, 0, rows), 1e-5));
    }
  });
}

}  // namespace
}  // namespace weft::test
