// Where a rewrite must hold back.

#include <weft/weft.h>

#include "support/checks.h"

namespace weft::test {
namespace {

TEST(Recognition, LeavesALearnedTemperatureItsGradient) {
  const Tensor q = noise({3, 4}, 1), k = noise({4, 5}, 2), v = noise({5, 2}, 3);
  const auto total = [&](const Tensor& scores) { return sum(matmul(softmax(scores), v)); };
  const Tensor t = full({}, 0.7);
  const Tensor wanted = grad([&](const Tensor& x) { return total(matmul(q, k) * (1 / x)); })(t);
  EXPECT_NE(wanted.item<float>(), 0);
  EXPECT_TRUE(
      matches(grad([&](const Tensor& x) { return total(matmul(q, k) / x); })(t), wanted, 1e-5));
}

TEST(FoldingLimits, LeavesInputsCentredBeforeTheProduct) {
  const Tensor mean = noise({16}, 1) + 10'000, x = noise({64, 16}, 2) + mean, w = noise({16, 8}, 3);
  eval(mean, x);
  const Tensor centred = x - mean;
  eval(centred);
  EXPECT_TRUE(matches(matmul(x - mean, w), matmul(centred, w), 1e-5));
}

TEST(FoldingLimits, LeavesAnExactQuotientExact) {
  const Tensor x = ones({1, 41}), w = ones({41, 2});
  EXPECT_TRUE(holds(trunc_divide(matmul(x, w), 41), {1, 2}, {1, 1}));
}

TEST(FoldingLimits, TakesAnyChainOfScales) {
  Tensor x = ones({2, 2});
  for (int i = 0; i < 30'000; ++i) x = x * -1;
  EXPECT_TRUE(holds(matmul(x, ones({2, 1})), {2, 1}, {2, 2}));
}

TEST(History, ALoopThatReadsOnlyASummaryKeepsItsState) {
  Tensor x = zeros({100});
  const auto work_of_a_pass = [&] {
    const Profiler profiler;
    x = x * 0.99 + 1;
    sum(x).item<float>();
    std::size_t letters = 0;
    for (const Profiler::Kernel& kernel : profiler.kernels()) letters += kernel.name.size();
    return letters;  // A name lists the kernel's operations.
  };
  for (int i = 0; i < 50; ++i) EXPECT_LT(work_of_a_pass(), 100U) << "pass " << i;
}

TEST(LoopGradients, AddUpInF32ForANarrowWeight) {
  const auto total = [](const Tensor& w) {
    const auto body = [&](const Tensor& carry, const Tensor& x) { return std::pair(carry, x * w); };
    return sum(scan(body, zeros({}), ones({1000}, DType::bf16)).second);
  };
  EXPECT_TRUE(holds_scalar(grad(total)(ones({}, DType::bf16)), 1000));
}

}  // namespace
}  // namespace weft::test
