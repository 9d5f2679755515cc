// Uncompiled code on several threads.

#include <weft/weft.h>

#include <set>
#include <thread>

#include "support/checks.h"

namespace weft::test {
namespace {

constexpr int kRounds = 2000;

void on_two_threads(const auto& work) {
  const std::jthread other(work, 1);
  work(0);
}

TEST(Isolation, TransactionsLoseNoWrite) {
  WEFT_NEEDS(kThreads);
  Variable count(zeros({}));
  on_two_threads([&](int /*thread*/) {
    for (int i = 0; i < kRounds; ++i) {
      transaction([&] {
        count.assign(count + 1);
        return Tensors();
      });
    }
  });
  EXPECT_TRUE(holds_scalar(count, 2 * kRounds));
}

TEST(Isolation, ATransactionReadsAtOneInstant) {
  WEFT_NEEDS(kThreads);
  Variable a(zeros({})), b(zeros({}));
  int torn = 0;
  on_two_threads([&](int thread) {
    for (int i = 0; i < kRounds; ++i) {
      const Tensor gap = transaction([&] {
        if (thread == 1) {
          a.assign(a + 1);
          b.assign(b + 1);
        }
        return Tensors{a - b};
      })[0];
      if (thread == 0 && gap.item<float>() != 0) ++torn;
    }
  });
  EXPECT_EQ(torn, 0);
}

TEST(Isolation, VariablesAndSnapshotsThatShareMemoryKeepTheirOwnValues) {
  WEFT_NEEDS(kThreads);
  Variable a(ones({2}));
  Variable b = a.clone();
  const Tensor earlier = a * 100;
  const Tensors results = transaction([&] {
    const Tensor first = a[0];
    a.assign(a + 1);
    b.assign(b * 10);
    std::jthread([&] { a.assign(full({2}, 7.0)); }).join();
    return Tensors{earlier + 0, first};
  });
  EXPECT_TRUE(holds(a, {8, 8}));
  EXPECT_TRUE(holds(b, {10, 10}));
  EXPECT_TRUE(holds(results[0], {100, 100}));
  EXPECT_TRUE(holds_scalar(results[1], 7));
}

TEST(Isolation, ACallbackInAnUncompiledLoopUsesVariablesOfItsOwn) {
  Variable calls(zeros({})), total(zeros({}));
  const Variable gain(full({}, 2.0));
  const auto body = [&](const Tensor& carry, const Tensor& x) {
    add_update(total, x * gain);
    return std::pair(carry, callback(x, [&](const Tensor& /*value*/) { add_update(calls, gain); }));
  };
  scan(body, zeros({}), ones({3}));
  EXPECT_TRUE(holds_scalar(calls, 6));
  EXPECT_TRUE(holds_scalar(total, 6));
}

TEST(Isolation, ACallbackMayWriteAVariableThatAnotherThreadQueuesFor) {
  WEFT_NEEDS(kThreads);
  Variable a(zeros({})), b(zeros({}));
  const auto with_callback = compile([&] {
    callback(add_update(a, ones({})), [&](const Tensor& /*value*/) { add_update(b, ones({})); });
  });
  const auto both = compile([&] { add_update(a, add_update(b, ones({})) * 0 + 1); });
  on_two_threads([&](int thread) {
    for (int i = 0; i < kRounds; ++i) thread == 0 ? with_callback() : both();
  });
  EXPECT_TRUE(holds_scalar(a, 2 * kRounds));
  EXPECT_TRUE(holds_scalar(b, 2 * kRounds));
}

TEST(Isolation, DrawsInsideTransactionsAreAllDifferent) {
  WEFT_NEEDS(kThreads);
  std::array<std::set<double>, 2> draws;
  on_two_threads([&](int thread) {
    const auto draw_one = [] { return Tensors{uniform({}, {.dtype = DType::f64})}; };
    for (int i = 0; i < kRounds; ++i)
      draws.at(thread).insert(transaction(draw_one)[0].item<double>());
  });
  draws[0].merge(draws[1]);
  EXPECT_EQ(draws[0].size(), 2U * kRounds);
}

TEST(Isolation, AValueReadOnAnotherThreadKeepsItsGradient) {
  WEFT_NEEDS(kThreads);
  const auto loss = [](const Tensor& x) {
    const Tensor y = x * x;
    std::jthread([&] { eval(y); }).join();
    return sum(y + x);
  };
  EXPECT_TRUE(holds(grad(loss)(floats({1, 2})), {3, 5}));
}

}  // namespace
}  // namespace weft::test
