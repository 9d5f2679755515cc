#include <weft/compile.h>
#include <weft/error.h>
#include <weft/grad.h>
#include <weft/ops.h>

#include "support/checks.h"

namespace weft::test {
namespace {

using X = const Tensor&;
using Log = std::vector<float>;

Tensor logged(X x, Log& log) {
  return callback(x, [&log](X value) { log.push_back(value.item<float>()); });
}

WEFT_SUITE_ON_EACH_DEVICE(Callbacks);

TEST_P(Callbacks, RunAtOnceOutsideCompile) {
  Log log;
  const Tensor y = logged(floats({1}) + 1, log);
  EXPECT_EQ(log, Log{2});
  EXPECT_TRUE(holds(y * 2, {4}));
  EXPECT_EQ(log, Log{2});
}

TEST_P(Callbacks, SeeAValueOnEveryRunAndNotWhileTracing) {
  Log log;
  const auto step = compile([&](X x) { return logged(x + 1, log) * 10; }, {{DType::f32, {1}}});
  EXPECT_TRUE(log.empty());
  EXPECT_TRUE(holds(step(floats({1})), {20}));
  EXPECT_TRUE(holds(step(floats({2})), {30}));
  EXPECT_EQ(log, (Log{2, 3}));
}

TEST_P(Callbacks, RunInProgramOrderAndAreNeverMergedDroppedOrFolded) {
  Log log;
  const Variable weight(floats({7}));
  const auto step = compile([&](X x) {
    logged(sum(cumsum(x, 0)), log);
    logged(x, log);
    logged(x, log);
    logged(full({}, 5.0), log);
    logged(weight, log);
  });
  step(floats({1}));
  step(floats({2}));
  EXPECT_EQ(log, (Log{1, 1, 1, 5, 7, 2, 2, 2, 5, 7}));
}

TEST_P(Callbacks, MayKeepTheirValueAndComputeWithIt) {
  Tensors kept;
  const auto step = compile([&](X x) {
    return sum(callback(transpose(x + 1), [&](X value) {
      kept.push_back(value);
      EXPECT_TRUE(holds_scalar(amax(value) - amin(value), 3));
    }));
  });
  step(counting({2, 2}));
  step(counting({2, 2}) + 10);
  ASSERT_EQ(kept.size(), 2U);
  EXPECT_TRUE(holds(kept[0], {2, 2}, {1, 3, 2, 4}));
}

TEST_P(Callbacks, SeeAWholeBatchThoughThePlanSlicesIt) {
  const ScopedThreads threads(3);
  std::vector<Shape> seen;
  const auto step = compile([&](X x, X w) {
    return matmul(callback(relu(matmul(x, w)), [&](X value) { seen.push_back(value.shape()); }), w);
  });
  step(ones({128, 200}), ones({200, 200}));
  EXPECT_EQ(seen, (std::vector<Shape>{{128, 200}}));
}

TEST_P(Callbacks, LetGradientsThroughAndRunOnce) {
  Log log;
  const auto gradient = grad([&](X x) { return square(logged(x, log)); });
  EXPECT_TRUE(holds(gradient(floats({3})), {6}));
  EXPECT_TRUE(holds(compile(gradient)(floats({4})), {8}));
  EXPECT_EQ(log, (Log{3, 4}));
}

TEST_P(Callbacks, ThrowToTheCallerAndThenNothingIsWritten) {
  Variable calls(floats({0}));
  const auto step = compile([&](X x) {
    calls.assign(calls + 1);
    callback(x, [](X value) {
      if (value.item<float>() < 0) throw Error("negative");
    });
  });
  EXPECT_TRUE(fails([&] { step(floats({-1})); }, {"negative"}));
  step(floats({1}));
  EXPECT_TRUE(holds(calls, {1}));
}

TEST_P(Callbacks, AfterWaitsForTheChecksOfAnotherValue) {
  Log log;
  const auto step =
      compile([&](X x, X index) { return logged(after(x, take(zeros({17}), index)), log); });
  EXPECT_TRUE(holds(step(floats({1}), tensor({0})), {1}));
  EXPECT_TRUE(fails([&] { step(floats({2}), tensor({23})); }, {"23", "17"}));
  EXPECT_EQ(log, Log{1});
}

TEST_P(Callbacks, AfterPassesTheGradientToItsValueAlone) {
  EXPECT_TRUE(holds(grad([](X x) { return after(x * 2, x * 100); })(floats({1})), {2}));
}

}  // namespace
}  // namespace weft::test
