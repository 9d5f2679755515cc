#include <weft/graph.h>
#include <weft/ops.h>
#include <weft/random.h>

#include "support/checks.h"

namespace weft::test {
namespace {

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
  EXPECT_EQ(
      optimized([](In x) { return Tensors{slice(slice(x[0], 1, {}, {}, -1), 1, {}, {}, -1)}; }),
      Names());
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

TEST(Passes, RandomDrawsAreNeverMerged) {
  const Graph graph({}, [](In) { return Tensors{uniform({8}), uniform({8})}; });
  const Tensors draws = graph.optimized()({});
  EXPECT_FALSE(equal(draws[0], draws[1]));
}

}  // namespace
}  // namespace weft::test
