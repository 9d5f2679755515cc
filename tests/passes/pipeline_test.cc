#include <gmock/gmock.h>
#include <weft/compile.h>
#include <weft/graph.h>
#include <weft/ops.h>
#include <weft/random.h>

#include "support/checks.h"

namespace weft::test {
namespace {

using testing::Contains;
using testing::Not;
using Names = std::vector<std::string>;
using In = std::span<const Tensor>;

/// The operations left of a function of two [2, 3, 4] tensors.
Names optimized(Tensors (*function)(In)) {
  const ScopedDevice scope({"cpu"});
  const TensorType type{DType::f32, {2, 3, 4}};
  return Graph({type, type}, function).optimized().operations();
}

TEST(Passes, InversePermutesCancel) {
  EXPECT_EQ(optimized([](In x) { return Tensors{permute(permute(x[0], {1, 2, 0}), {2, 0, 1})}; }),
            Names());
}

TEST(Passes, OtherPermutesBecomeOne) {
  EXPECT_EQ(optimized([](In x) { return Tensors{permute(permute(x[0], {1, 2, 0}), {1, 2, 0})}; }),
            Names{"permute"});
}

TEST(Passes, AReshapeOfAReshapeIsOneOrNone) {
  EXPECT_EQ(optimized([](In x) { return Tensors{reshape(flatten(x[0]), {6, 4})}; }),
            Names{"reshape"});
  EXPECT_EQ(optimized([](In x) { return Tensors{reshape(flatten(x[0]), {2, 3, 4})}; }), Names());
}

TEST(Passes, TwoFlipsCancel) {
  EXPECT_EQ(optimized([](In x) { return Tensors{flip(flip(x[0], 1), 1)}; }), Names());
  EXPECT_EQ(optimized([](In x) { return Tensors{flip(flip(x[0]))}; }), Names());
}

TEST(Passes, OnlyACastThatChangesNothingIsDropped) {
  EXPECT_EQ(optimized([](In x) { return Tensors{cast(x[0], DType::f32)}; }), Names());
  EXPECT_EQ(optimized([](In x) { return Tensors{cast(cast(x[0], DType::f16), DType::f32)}; }),
            Names(2, "cast"));
}

TEST(Passes, EqualNodesAreOneNode) {
  EXPECT_EQ(optimized([](In x) { return Tensors{log(exp(x[0])), log(exp(x[0]))}; }),
            (Names{"exp", "log"}));
}

TEST(Passes, OperandOrderMattersOnlyWhereItChangesTheResult) {
  EXPECT_EQ(optimized([](In x) { return Tensors{x[0] + x[1], x[1] + x[0]}; }).size(), 1U);
  EXPECT_EQ(optimized([](In x) { return Tensors{x[0] * x[1], x[1] * x[0]}; }).size(), 1U);
  EXPECT_EQ(optimized([](In x) { return Tensors{x[0] - x[1], x[1] - x[0]}; }).size(), 2U);
}

TEST(Passes, NodesThatDifferInASettingStayApart) {
  EXPECT_EQ(
      optimized([](In x) { return Tensors{slice(x[0], 2, 0, 2), slice(x[0], 2, 1, 3)}; }).size(),
      2U);
}

TEST(Passes, QuantizationsAreOneOnlyIfScaleAndZeroPointAgree) {
  const Names once = optimized([](In x) { return Tensors{quantize(x[0], 2, 3)}; });
  EXPECT_EQ(optimized([](In x) { return Tensors{quantize(x[0], 2, 3), quantize(x[0], 2, 3)}; }),
            once);
  const auto three = compile([](const Tensor& x) {
    return concat({quantize(x, 2, 3), quantize(x, 4, 3), quantize(x, 2, 5)});
  });
  EXPECT_TRUE(holds(three(floats({8})), {7, 5, 9}));
}

TEST(Passes, TakeWithAConstantIndexIsAView) {
  EXPECT_THAT(optimized([](In x) { return Tensors{take(x[0], full({}, -1), 1)}; }),
              Not(Contains("gather")));
  EXPECT_THAT(optimized([](In x) { return Tensors{take(x[0], full({5}, 2), 1)}; }),
              Not(Contains("gather")));
}

TEST(Passes, TakeWithAConstantIndexStillChecksIt) {
  const auto take_at = [](int index) {
    return compile([=](const Tensor& x) { return take(x, full({2}, index)); })(counting({17}));
  };
  EXPECT_TRUE(holds(take_at(-1), {16, 16}));
  EXPECT_TRUE(fails([&] { take_at(23); }, {"23", "17"}));
}

TEST(Passes, AChainOfClampsIsOneClamp) {
  EXPECT_THAT(optimized([](In x) { return Tensors{clamp(clamp(clamp(x[0], 0, 6), 1, 8), -3)}; }),
              Contains("clamp").Times(1));
}

TEST(Passes, MergedClampsKeepTheirResultWhenTheRangesDoNotMeet) {
  const auto twice = [](double low, double high) {
    return compile([=](const Tensor& x) { return clamp(clamp(x, 0, 6), low, high); })(
        floats({-9, 3, 9, kNan}));
  };
  EXPECT_TRUE(holds(twice(1, 8), {1, 3, 6, kNan}));
  EXPECT_TRUE(holds(twice(7, 8), {7, 7, 7, kNan}));
  EXPECT_TRUE(holds(twice(-5, -4), {-4, -4, -4, kNan}));
}

TEST(Passes, PowByASmallConstantIsMultiplications) {
  EXPECT_THAT(optimized([](In x) { return Tensors{pow(x[0], 2), pow(x[1], 3.0)}; }),
              Not(Contains("pow")));
  EXPECT_THAT(optimized([](In x) { return Tensors{pow(x[0], 2.7)}; }), Contains("pow"));
}

TEST(Passes, CallbacksAreNeverMerged) {
  const auto watch_twice = [](In x) {
    const auto ignore = [](const Tensor&) {};
    return Tensors{callback(x[0], ignore), callback(x[0], ignore)};
  };
  EXPECT_THAT(optimized(watch_twice), Contains("callback").Times(2));
}

TEST(Passes, RandomDrawsAreNeverMerged) {
  const Graph graph({}, [](In) { return Tensors{uniform({8}), uniform({8})}; });
  const Tensors draws = graph.optimized()({});
  EXPECT_FALSE(equal(draws[0], draws[1]));
}

}  // namespace
}  // namespace weft::test
