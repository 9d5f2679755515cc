#include <weft/compile.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/ops.h>
#include <weft/random.h>
#include <weft/variable.h>

#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

WEFT_SUITE_ON_EACH_DEVICE(Variables);

TEST_P(Variables, ASnapshotKeepsItsValue) {
  Variable v(floats({1}));
  const auto increment = compile([&] { v.assign(v + 1); });
  const Tensor before = v;
  const Tensor lazy = v * 10;
  increment();
  const Tensor between = v;
  increment();
  v.assign(v + 1);
  EXPECT_TRUE(holds(before, {1}));
  EXPECT_TRUE(holds(lazy, {10}));
  EXPECT_TRUE(holds(between, {2}));
  EXPECT_TRUE(holds(v, {4}));
}

TEST_P(Variables, CloneCopiesAndShareTies) {
  const Tensor initial = floats({1});
  Variable v(initial);
  const Variable copy = v.clone();
  const Variable tied = v.share();
  compile([&] { v.assign(v + 1); })();
  EXPECT_TRUE(tied.is(v) && !copy.is(v));
  EXPECT_TRUE(holds(tied, {2}));
  EXPECT_TRUE(holds(copy, {1}));
  EXPECT_TRUE(holds(initial, {1}));
}

TEST_P(Variables, WritesHappenInProgramOrder) {
  Variable v(floats({1}));
  const auto step = compile([&] {
    const Tensor before = v;
    v.assign(v + 1);
    const Tensor between = v;
    v.assign(v * 10);
    return Tensors{before, between, v};
  });
  step();
  const Tensors seen = step();
  step();
  EXPECT_TRUE(holds(seen[0], {20}));
  EXPECT_TRUE(holds(seen[1], {21}));
  EXPECT_TRUE(holds(seen[2], {210}));
  EXPECT_TRUE(holds(v, {2110}));
}

TEST_P(Variables, TwoThatWereGivenOneValueStayApart) {
  Variable a(floats({0}));
  Variable b(floats({0}));
  const Tensor argument = floats({5});
  compile([&](const Tensor& x) {
    a.assign(x);
    b.assign(x);
  })(argument);
  compile([&] { a.assign(a + 1); })();
  EXPECT_TRUE(holds(a, {6}));
  EXPECT_TRUE(holds(b, {5}));
  EXPECT_TRUE(holds(argument, {5}));
}

TEST_P(Variables, AnArgumentMayBeTheVariableBeingWritten) {
  Variable v(counting({1000}));
  const auto add_flipped = compile([&](const Tensor& x) { v.assign(v + slice(x, 0, {}, {}, -1)); });
  add_flipped(v);
  EXPECT_TRUE(holds(v, std::vector(1000, 999.0)));
}

TEST_P(Variables, ACallThatThrowsWritesNothing) {
  Variable early(floats({1}));
  const auto step = compile([&](const Tensor& index) {
    early.assign(early + 1);
    return take(floats({7, 8}), index);
  });
  step(tensor({1}));
  EXPECT_TRUE(fails([&] { step(tensor({5})); }, {"5"}));
  EXPECT_TRUE(holds(early, {2}));
  EXPECT_TRUE(holds(step(tensor({0})), {7}));
  EXPECT_TRUE(holds(early, {3}));
}

TEST_P(Variables, ASliceUpdateAssignedBackHappensInPlace) {
  Variable cache(counting({1000, 2}));
  const auto write = [&](const Tensor& row, const Tensor& position) {
    cache.assign(slice_update(cache, row, 0, position));
  };
  const void* address = address_of(cache);
  compile(write)(zeros({1, 2}), 1);
  if (!is_gpu(default_device())) {
    EXPECT_EQ(address_of(cache), address);
  }
  EXPECT_TRUE(holds(slice(cache, 0, 0, 3), {3, 2}, {0, 1, 0, 0, 4, 5}));
  const PlanSummary plan = trace(write, {{DType::f32, {1, 2}}, {DType::i64, {}}}).plan();
  EXPECT_LT(plan.arena_bytes, 1000 * sizeof(float)) << plan.text;
}

TEST_P(Variables, AConcatAssignedBackReadsTheOldValue) {
  Variable history(counting({1000}));
  const auto push_front =
      compile([&](const Tensor& x) { history.assign(concat({x, slice(history, 0, 0, -1)})); });
  push_front(floats({-1}));
  push_front(floats({-2}));
  EXPECT_TRUE(matches(history, counting({1000}) - 2));
}

TEST(Training, ABadLabelLeavesWeightsAndMomentumAsTheyWere) {
  const ScopedThreads threads(3);
  const Tensor images = noise(LeNet::input_sizes(40));
  const Tensor labels = random_labels(40, kClasses);
  const Tensor bad_labels = where(arange(40) == 37, 99, labels);
  const auto train = [&](bool with_failure) {
    manual_seed(1);
    const LeNet net;
    optim::Sgd sgd(net, {.lr = 0.1, .momentum = 0.9});
    const auto step = compile(training_step(net, sgd));
    step(images, labels);
    if (with_failure) {
      EXPECT_TRUE(fails([&] { step(images, bad_labels); }, {"99", "10"}));
      EXPECT_TRUE(fails([&] { training_step(net, sgd)(images, bad_labels); }, {"99", "10"}));
    }
    step(images, labels);
    return values_of(net);
  };
  EXPECT_TRUE(same_bits(train(true), train(false)));
}

TEST(Assign, MayChangeTheShapeButNotTheDType) {
  Variable v(floats({1}));
  v.assign(floats({1, 2}));
  EXPECT_TRUE(fails([&] { v.assign(tensor({1, 2})); }, {"assign:", "f32", "i32"}));
  EXPECT_TRUE(holds(v, {1, 2}));
}

TEST(Transactions, SeeTheirOwnWritesAndReturnValues) {
  Variable a(floats({1}));
  Variable b(floats({2}));
  const Tensors results = transaction([&] {
    const Tensor old_a = a;
    a.assign(b);
    b.assign(old_a);
    return Tensors{a * 10};
  });
  EXPECT_TRUE(holds(results[0], {20}));
  EXPECT_TRUE(holds(a, {2}));
  EXPECT_TRUE(holds(b, {1}));
}

TEST(Transactions, WriteNothingIfTheBodyOrThePlanThrows) {
  Variable v(floats({1}));
  const auto write_then = [&](Tensor (*finish)()) {
    transaction([&] {
      v.assign(v + 1);
      return Tensors{finish()};
    });
  };
  EXPECT_TRUE(fails([&] { write_then([]() -> Tensor { throw Error("gave up"); }); }, {"gave up"}));
  EXPECT_TRUE(fails([&] { write_then([] { return take(ones({2}), tensor({5})); }); }, {"5"}));
  EXPECT_TRUE(holds(v, {1}));
}

TEST(Transactions, AnInnerOneIsUndoneWithTheOuter) {
  Variable v(floats({1}));
  const auto outer = [&]() -> Tensors {
    transaction([&] {
      v.assign(v + 1);
      return Tensors();
    });
    throw Error("gave up");
  };
  EXPECT_TRUE(fails([&] { transaction(outer); }, {"gave up"}));
  EXPECT_TRUE(holds(v, {1}));
}

}  // namespace
}  // namespace weft::test
