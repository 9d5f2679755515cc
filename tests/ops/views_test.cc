#include <weft/ops.h>

#include <cstdint>
#include <sstream>

#include "support/checks.h"
#include "support/dtypes.h"

namespace weft::test {
namespace {

using enum DType;

WEFT_SUITE_ON_EACH_DEVICE(Create);

TEST_P(Create, FilledTensors) {
  EXPECT_TRUE(matches(full({2}, 1.5), floats({1.5, 1.5})));
  EXPECT_TRUE(matches(full({1}, -7), tensor<std::int64_t>({-7})));
  EXPECT_TRUE(matches(full({1}, true), tensor({true})));
  EXPECT_TRUE(matches(zeros_like(tensor({4, 5})), tensor({0, 0})));
  EXPECT_TRUE(matches(ones_like(tensor({4.0})), tensor({1.0})));
  EXPECT_TRUE(holds(ones({2, 1}, bf16), {2, 1}, {1, 1}));
}

TEST_P(Create, Arange) {
  EXPECT_TRUE(matches(arange(3), tensor<std::int64_t>({0, 1, 2})));
  EXPECT_TRUE(matches(arange(70'001, f32), counting({70'001})));
  EXPECT_TRUE(holds(arange(0), {}));
}

TEST_P(Create, ArangeStopsShortAndIsEmptyIfTheStepLeadsAway) {
  EXPECT_TRUE(matches(arange(2, 5), tensor<std::int64_t>({2, 3, 4})));
  EXPECT_TRUE(holds(arange(5, 0, -2), {5, 3, 1}));
  EXPECT_TRUE(matches(arange(0, 1, 0.25), floats({0, 0.25, 0.5, 0.75})));
  EXPECT_TRUE(holds(arange(5, 0), {}));
  EXPECT_TRUE(holds(arange(0, 5, -1), {}));
}

TEST_P(Create, LinspaceHoldsBothEnds) {
  EXPECT_TRUE(holds(linspace(1, -1, 5), {1, 0.5, 0, -0.5, -1}));
  EXPECT_TRUE(holds_scalar(linspace(0.1, 0.7, 77)[-1], double{0.7F}));
  EXPECT_TRUE(holds(linspace(3, 9, 1), {3}));
  EXPECT_TRUE(holds(linspace(3, 9, 0), {}));
}

TEST_P(Create, EyeNeedNotBeSquare) {
  EXPECT_TRUE(matches(eye(2), stored({1, 0, 0, 1}, {2, 2})));
  EXPECT_TRUE(matches(eye(2, 3, i8), stored({1, 0, 0, 0, 1, 0}, {2, 3}, i8)));
}

TEST_P(Create, OneHotGivesTheValueAndTheBoundOfABadLabel) {
  EXPECT_TRUE(fails([] { eval(one_hot(tensor({23}), 17)); }, {"23", "17"}));
  EXPECT_TRUE(fails([] { eval(one_hot(tensor({-1}), 17)); }, {"-1", "17"}));
}

TEST(FromMemory, NestedListsGiveTheShapeAndMustNotBeRagged) {
  EXPECT_TRUE(matches(tensor({{0.F, 1.F, 2.F}, {3.F, 4.F, 5.F}}), counting({2, 3})));
  EXPECT_TRUE(
      holds(tensor({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}), {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
  EXPECT_TRUE(fails([] { tensor({{1, 2, 3}, {4, 5}}); }, {"tensor:", "3", "2"}));
}

TEST(FromMemory, APointerIsCopiedAndAMovedVectorIsNot) {
  std::vector<float> values{1, 2};
  const Tensor copied = tensor(values.data(), {2});
  values[0] = 9;
  const float* address = values.data();
  const Tensor adopted = tensor(std::move(values));
  EXPECT_TRUE(holds(copied, {1, 2}));
  EXPECT_EQ(adopted.span<float>().data(), address);
}

TEST(FromMemory, TheShapeMustFit) {
  EXPECT_TRUE(fails([] { tensor({1, 2, 3}, {2, 2}); }, {"[2, 2]"}));
  EXPECT_TRUE(fails([] { from_bytes({}, {3}, f32); }, {"[3]"}));
  EXPECT_TRUE(fails([] { zeros({2, -3}); }, {"-3"}));
}

TEST(Reading, ConvertsAndComesOutInRowMajorOrder) {
  const Tensor turned = transpose(counting({2, 2}));
  EXPECT_EQ(turned.to_vector<int>(), (std::vector{0, 2, 1, 3}));
  EXPECT_EQ(turned.span<float>()[1], 2);
  EXPECT_EQ(floats({2.5}).item<int>(), 2);
  EXPECT_TRUE(fails([&] { turned.item<float>(); }, {"item:", "[2, 2]"}));
  EXPECT_TRUE(fails([&] { turned.span<double>(); }, {"f32", "f64"}));
}

TEST(Reading, EqualAndAllclose) {
  EXPECT_TRUE(equal(floats({1, 2}), floats({1, 2})));
  EXPECT_FALSE(equal(floats({1, 1}), floats({1})));
  EXPECT_FALSE(equal(floats({kNan}), floats({kNan})));
  EXPECT_TRUE(allclose(floats({100, 101}), floats({100}), {.rtol = 0.02}));
  EXPECT_FALSE(allclose(floats({100, 101}), floats({100})));
  EXPECT_TRUE(allclose(floats({kInf}), floats({kInf})));
  EXPECT_FALSE(allclose(floats({1}), floats({kInf})));
  EXPECT_FALSE(allclose(floats({kNan}), floats({kNan})));
  EXPECT_TRUE(allclose(floats({kNan}), floats({kNan}), {.equal_nan = true}));
}

TEST(Reading, PrintingLeavesOutTheMiddleOfALargeTensor) {
  const std::string text = (std::ostringstream() << arange(100'000)).str();
  EXPECT_NE(text.find("..."), std::string::npos) << text;
  EXPECT_NE(text.find("99999"), std::string::npos) << text;
  EXPECT_LT(text.size(), 500U);
}

WEFT_SUITE_ON_EACH_DEVICE(Views);

TEST_P(Views, ReshapeKeepsRowMajorOrderOfWhatItIsGiven) {
  EXPECT_TRUE(holds(reshape(counting({2, 3}), {-1, 2}), {3, 2}, {0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(holds(flatten(transpose(counting({2, 3}))), {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(holds(flatten(broadcast_to(counting({2, 1}), {2, 2})), {0, 0, 1, 1}));
}

TEST_P(Views, PermuteSaysWhereEachAxisComesFrom) {
  EXPECT_TRUE(holds(permute(counting({2, 2, 2}), {2, 0, 1}), {2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7}));
  EXPECT_TRUE(holds(transpose(counting({2, 1, 2}), 0, -1), {2, 1, 2}, {0, 2, 1, 3}));
  EXPECT_TRUE(holds(transpose(counting({3})), {0, 1, 2}));
}

TEST_P(Views, SliceFollowsPython) {
  const Tensor x = counting({6});
  EXPECT_TRUE(holds(slice(x, 0, 1, -1, 2), {1, 3}));
  EXPECT_TRUE(holds(slice(x, 0, -100, 100, 4), {0, 4}));
  EXPECT_TRUE(holds(slice(x, 0, -2), {4, 5}));
  EXPECT_TRUE(holds(slice(x, 0, {}, {}, -2), {5, 3, 1}));
  EXPECT_TRUE(holds(slice(x, 0, 100, -100, -5), {5, 0}));
  EXPECT_TRUE(holds(slice(x, 0, 4, 2), {}));
  EXPECT_TRUE(holds(slice(x, 0, -100, {}, -1), {}));
  EXPECT_TRUE(holds(slice(slice(x, 0, {}, {}, -1), 0, 1, {}, 2), {4, 2, 0}));
}

TEST_P(Views, NarrowSelectAndFlipCountFromTheEndWhenNegative) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(holds(narrow(x, -1, -2, 2), {2, 2}, {1, 2, 4, 5}));
  EXPECT_TRUE(holds(select(x, -1, -1), {2, 5}));
  EXPECT_TRUE(holds(x[-2], {0, 1, 2}));
  EXPECT_TRUE(holds(flip(x, -1), {2, 3}, {2, 1, 0, 5, 4, 3}));
  EXPECT_TRUE(holds(contiguous(flip(x)), {2, 3}, {5, 4, 3, 2, 1, 0}));
}

TEST_P(Views, BroadcastLeftLinesUpTheFirstAxes) {
  EXPECT_TRUE(holds(broadcast_left(counting({2}), {2, 2}), {2, 2}, {0, 0, 1, 1}));
  EXPECT_TRUE(holds(broadcast_to(counting({2}), {2, 2}), {2, 2}, {0, 1, 0, 1}));
}

TEST_P(Views, TakePutsTheIndicesShapeInPlaceOfTheAxis) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(holds(take(x, tensor({-1, 0, 1})), {3, 3}, {3, 4, 5, 0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(holds(take(x, tensor({2, 0}, {2, 1}), 1), {2, 2, 1}, {2, 0, 5, 3}));
  for (const DType dtype : kEachIntegerDType) {
    EXPECT_TRUE(holds(take(x, ones({}, dtype), -1), {1, 4})) << dtype;
  }
}

TEST_P(Views, AnIndexOutOfRangeGivesTheValueAndTheBound) {
  EXPECT_TRUE(fails([] { eval(take(counting({17}), tensor({0, 23}))); }, {"23", "17"}));
  EXPECT_TRUE(fails([] { eval(take(counting({17}), tensor({-18}))); }, {"-18", "17"}));
  EXPECT_TRUE(fails([] { eval(take(counting({17}), tensor({~std::uint64_t{0}}))); }, {"17"}));
}

TEST(ViewShapes, AxesComeAndGo) {
  const Tensor x = zeros({2, 1, 3, 1});
  EXPECT_EQ(flatten(x, 1, 2).shape(), Shape({2, 3, 1}));
  EXPECT_EQ(flatten(zeros({0, 2, 3}), 1).shape(), Shape({0, 6}));
  EXPECT_EQ(flatten(zeros({})).shape(), Shape({1}));
  EXPECT_EQ(squeeze(x).shape(), Shape({2, 3}));
  EXPECT_EQ(squeeze(x, -1).shape(), Shape({2, 1, 3}));
  EXPECT_EQ(squeeze(zeros({1, 2, 1, 1}), {0, -1}).shape(), Shape({2, 1}));
  EXPECT_EQ(unsqueeze(x, 4).shape(), Shape({2, 1, 3, 1, 1}));
  EXPECT_EQ(unsqueeze(zeros({2, 3}), -2).shape(), Shape({2, 1, 3}));
}

TEST(ViewErrors, NameTheOperationAndWhatIsWrong) {
  const Tensor x = zeros({2, 3});
  EXPECT_TRUE(fails([&] { reshape(x, {4, 2}); }, {"reshape:", "[2, 3]", "[4, 2]"}));
  EXPECT_TRUE(fails([&] { reshape(x, {-1, -1}); }, {"reshape:"}));
  EXPECT_TRUE(fails([&] { reshape(x, {-2, -3}); }, {"reshape:"}));
  EXPECT_TRUE(fails([] { reshape(zeros({0, 3}), {0, -1}); }, {"reshape:"}));
  EXPECT_TRUE(fails([&] { flatten(x, 1, 0); }, {"flatten:"}));
  EXPECT_TRUE(fails([&] { squeeze(x, 1); }, {"squeeze:", "[2, 3]"}));
  EXPECT_TRUE(fails([&] { unsqueeze(x, 7); }, {"unsqueeze:", "7"}));
  EXPECT_TRUE(fails([&] { permute(x, {0, 0}); }, {"permute:"}));
  EXPECT_TRUE(fails([&] { permute(x, {0}); }, {"permute:"}));
  EXPECT_TRUE(fails([&] { transpose(x, 0, 5); }, {"transpose:", "5"}));
  EXPECT_TRUE(fails([&] { broadcast_to(x, {4, 3}); }, {"broadcast_to:", "[2, 3]", "[4, 3]"}));
  EXPECT_TRUE(fails([&] { slice(x, 0, 0, 1, 0); }, {"slice:", "step"}));
  EXPECT_TRUE(fails([&] { take(x, ones({1})); }, {"take:", "f32"}));
}

}  // namespace
}  // namespace weft::test
