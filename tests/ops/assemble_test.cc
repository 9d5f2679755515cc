#include <weft/compile.h>
#include <weft/ops.h>

#include "support/checks.h"

namespace weft::test {
namespace {

Sizes lengths_of(const Tensors& pieces) {
  Sizes lengths;
  for (const Tensor& piece : pieces) lengths.push_back(piece.size(0));
  return lengths;
}

WEFT_SUITE_ON_EACH_DEVICE(Assembling);

TEST_P(Assembling, ConcatJoinsAnAxisAndStackAddsOne) {
  const Tensor x = counting({2, 1});
  EXPECT_TRUE(holds(concat({x, zeros({2, 0}), x + 5}, -1), {2, 2}, {0, 5, 1, 6}));
  EXPECT_TRUE(holds(stack({x, x + 5}), {2, 2, 1}, {0, 1, 5, 6}));
  EXPECT_TRUE(holds(stack({x, x + 5}, -1), {2, 1, 2}, {0, 5, 1, 6}));
}

TEST_P(Assembling, ConcatPromotes) {
  EXPECT_TRUE(matches(concat({tensor({1}), floats({2.5})}), floats({1, 2.5})));
}

TEST_P(Assembling, SplitLeavesTheLastPieceShort) {
  EXPECT_EQ(lengths_of(split(counting({7}), 3)), (Sizes{3, 3, 1}));
  const Tensors pieces = split(counting({5}), {2, 0, 3});
  ASSERT_EQ(lengths_of(pieces), (Sizes{2, 0, 3}));
  EXPECT_TRUE(holds(pieces[2], {2, 3, 4}));
}

TEST_P(Assembling, ChunksDifferByOneEntryAtMostAndAreNeverEmpty) {
  const Tensors pieces = chunk(counting({7}), 3);
  ASSERT_EQ(lengths_of(pieces), (Sizes{3, 2, 2}));
  EXPECT_TRUE(holds(pieces[1], {3, 4}));
  EXPECT_EQ(lengths_of(chunk(counting({2}), 3)), (Sizes{1, 1}));
}

TEST_P(Assembling, PadFillsReflectsOrRepeatsTheEdge) {
  const Tensor x = floats({1, 2, 3});
  EXPECT_TRUE(holds(pad(x, {2, 1}, {.value = 9}), {9, 9, 1, 2, 3, 9}));
  EXPECT_TRUE(holds(pad(x, {2, 1}, {.mode = PadMode::reflect}), {3, 2, 1, 2, 3, 2}));
  EXPECT_TRUE(holds(pad(x, {2, 1}, {.mode = PadMode::edge}), {1, 1, 1, 2, 3, 3}));
}

TEST_P(Assembling, PadStartsAtTheLastAxisAndCropsWhenNegative) {
  EXPECT_TRUE(holds(pad(counting({2, 3}) + 1, {-1, 0, 0, 1}), {3, 2}, {2, 3, 5, 6, 0, 0}));
}

TEST_P(Assembling, TileRepeatsTheWholeAndRepeatInterleaveEachEntry) {
  const Tensor x = floats({1, 2});
  EXPECT_TRUE(holds(tile(x, {2, 2}), {2, 4}, {1, 2, 1, 2, 1, 2, 1, 2}));
  EXPECT_TRUE(holds(repeat_interleave(x, 2), {1, 1, 2, 2}));
  EXPECT_TRUE(holds(repeat_interleave(counting({1, 2}), 2, 0), {2, 2}, {0, 1, 0, 1}));
}

TEST_P(Assembling, ARepeatCountMayBeZero) {
  const Tensor x = floats({1, 2, 3});
  EXPECT_TRUE(holds(repeat_interleave(x, tensor({2, 0, 1})), {1, 1, 3}));
  EXPECT_TRUE(holds(repeat_interleave(x, 0), {}));
}

TEST_P(Assembling, TrilAndTriuZeroTheOtherSideEvenIfItIsNan) {
  const Tensor x = stored({1, 2, kNan, 4, 5, 6}, {2, 3});
  EXPECT_TRUE(holds(tril(x), {2, 3}, {1, 0, 0, 4, 5, 0}));
  EXPECT_TRUE(holds(tril(x, -1), {2, 3}, {0, 0, 0, 4, 0, 0}));
  EXPECT_TRUE(holds(triu(x, 1), {2, 3}, {0, 2, kNan, 0, 0, 6}));
}

TEST_P(Assembling, AnOffsetChangesBetweenRunsOfOnePlan) {
  int traces = 0;
  const auto negate_two = compile([&](const Tensor& x, const Tensor& offset) {
    ++traces;
    return slice_update(x, -slice_at(x, 0, offset, 2), 0, offset);
  });
  const Tensor x = floats({1, 2, 3, 4});
  EXPECT_TRUE(holds(negate_two(x, 0), {-1, -2, 3, 4}));
  EXPECT_TRUE(holds(negate_two(x, 2), {1, 2, -3, -4}));
  EXPECT_TRUE(fails([&] { eval(negate_two(x, 3)); }, {"3"}));
  EXPECT_EQ(traces, 1);
}

WEFT_SUITE_ON_EACH_DEVICE(Indexing);

TEST_P(Indexing, GatherHasTheShapeOfItsIndices) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(holds(gather(x, 1, tensor({2, 0, -1, 1}, {2, 2})), {2, 2}, {2, 0, 5, 4}));
  EXPECT_TRUE(holds(gather(x, 0, tensor({1, 0}, {1, 2})), {1, 2}, {3, 1}));
}

TEST_P(Indexing, OfRepeatedIndicesScatterKeepsTheLastAndScatterAddSumsThem) {
  const Tensor x = floats({100, 200, 300});
  const Tensor indices = tensor({2, 0, -1});
  EXPECT_TRUE(holds(scatter(x, 0, indices, floats({1, 2, 3})), {2, 200, 3}));
  EXPECT_TRUE(holds(scatter_add(x, 0, indices, floats({1, 2, 3})), {102, 200, 304}));
  EXPECT_TRUE(holds(x, {100, 200, 300}));
}

TEST_P(Indexing, GatherAndScatterGiveTheValueAndTheBoundOfABadIndex) {
  const Tensor x = zeros({17});
  EXPECT_TRUE(fails([&] { eval(gather(x, 0, tensor({23}))); }, {"23", "17"}));
  EXPECT_TRUE(fails([&] { eval(scatter(x, 0, tensor({-18}), 1)); }, {"-18", "17"}));
  EXPECT_TRUE(fails([&] { eval(scatter_add(x, 0, tensor({23}), 1)); }, {"23", "17"}));
}

TEST_P(Indexing, NonzeroAndMaskedSelectTakeTheirShapeFromTheData) {
  const Tensor x = stored({0, 5, kNan, 0}, {2, 2});
  EXPECT_TRUE(matches(nonzero(x), stored({0, 1, 1, 0}, {2, 2}, DType::i64)));
  EXPECT_EQ(nonzero(zeros({2, 2})).shape(), Shape({0, 2}));
  EXPECT_TRUE(holds(masked_select(x, x > 0), {5}));
  EXPECT_TRUE(holds(masked_select(x, tensor({false, true})), {5, 0}));
}

}  // namespace
}  // namespace weft::test
