#include <weft/grad.h>
#include <weft/ops.h>

#include <cfenv>
#include <limits>

#include "support/checks.h"

namespace weft::test {
namespace {

constexpr int kLongChain = 200'000;

Tensor chain(const Tensor& start, int links) {
  const Tensor one = ones_like(start);
  Tensor x = start;
  for (int link = 0; link < links; ++link) x = x + one;
  return x;
}

TEST(LongChains, AreComputed) { EXPECT_TRUE(holds(chain(floats({0}), 1'000'000), {1e6})); }

TEST(LongChains, AreDifferentiated) {
  EXPECT_TRUE(holds_scalar(grad(chain)(zeros({}), kLongChain), 1));
}

TEST(LongChains, AreFreedWithoutBeingComputed) {
  EXPECT_EQ(chain(floats({0}), kLongChain).shape(), Shape({1}));
}

TEST(Eval, ACachedPlanTakesNewNumbersAndTensors) {
  for (const double number : {1.0, 0.0, -2.0, 1.0}) {
    EXPECT_TRUE(holds(floats({number, 3}) * number + 1, {(number * number) + 1, (3 * number) + 1}));
  }
}

TEST(Eval, ACachedPlanIsNotUsedForOtherWiring) {
  const Tensor a = floats({5});
  const Tensor b = floats({2});
  EXPECT_TRUE(holds((a - b) * a, {15}));
  EXPECT_TRUE(holds((a - b) * b, {6}));
  EXPECT_TRUE(holds(a * 3 + 3, {18}));
  EXPECT_TRUE(holds(a * 3 + 4, {19}));
}

TEST(Eval, AnIntermediateValueCanBeReadAfterItsUser) {
  const Tensor middle = floats({1, 2}) + 1;
  EXPECT_TRUE(holds(middle * 2, {4, 6}));
  EXPECT_TRUE(holds(middle, {2, 3}));
}

TEST(Eval, AFailureIsRepeatedAndSparesOtherTensors) {
  const Tensor good = floats({1}) + 1;
  const Tensor bad = take(good, tensor({5}));
  EXPECT_TRUE(fails([&] { eval(good, bad); }, {"5"}));
  EXPECT_TRUE(fails([&] { eval(bad); }, {"5"}));
  EXPECT_TRUE(holds(good, {2}));
}

bool keeps_subnormals() {
  const volatile float smallest = std::numeric_limits<float>::denorm_min();
  return smallest + smallest > 0;
}

TEST(Eval, LeavesTheFloatingPointModeAsItFoundIt) {
  WEFT_NEEDS(kRoundingModes);
  const Tensor x = noise({200, 200});
  std::fesetround(FE_UPWARD);
  eval(exp(matmul(x, x)));
  EXPECT_TRUE(fails([&] { eval(take(x, tensor({999}))); }, {"999"}));
  const volatile float tiny = 1e-20F;
  const volatile float nudged = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(nudged, 1);
  EXPECT_TRUE(keeps_subnormals());
}

}  // namespace
}  // namespace weft::test
