#include <weft/ops.h>

#include <cstdint>
#include <limits>

#include "support/checks.h"
#include "support/dtypes.h"

namespace weft::test {
namespace {

using enum DType;

WEFT_SUITE_ON_EACH_DEVICE(Types);

TEST_P(Types, ScaledAddOneHotPermutedCopiesAndSumsTakeEveryNumericDType) {
  for (const DType dtype : kEachNumericDType) {
    const Tensor x = stored({0, 1, 2, 3}, {2, 2}, dtype);
    EXPECT_TRUE(matches(scaled_add(x, x, 2), stored({0, 3, 6, 9}, {2, 2}, dtype)));
    EXPECT_TRUE(matches(one_hot(tensor({1, 0}), 2, dtype), stored({0, 1, 1, 0}, {2, 2}, dtype)));
    EXPECT_TRUE(matches(transpose(x), stored({0, 2, 1, 3}, {2, 2}, dtype)));
    EXPECT_TRUE(holds(sum(x, 0), {2, 4})) << dtype;
  }
}

TEST_P(Types, AnyIntegerDTypeServesAsAnIndex) {
  const Tensor x = floats({10, 20, 30});
  for (const DType dtype : kEachIntegerDType) {
    SCOPED_TRACE(dtype);
    const Tensor index = stored({2}, {1}, dtype);
    EXPECT_TRUE(holds(gather(x, 0, index), {30}));
    EXPECT_TRUE(holds(scatter_add(x, 0, index, 1), {10, 20, 31}));
    EXPECT_TRUE(holds(slice_at(x, 0, index[0], 1), {30}));
    EXPECT_TRUE(holds(one_hot(index, 3), {1, 3}, {0, 0, 1}));
  }
}

TEST_P(Types, ATensorMayHaveEightAxes) {
  const Tensor x = counting({2, 2, 2, 2, 2, 2, 2, 2});
  const Tensor reversed = permute(x, {7, 6, 5, 4, 3, 2, 1, 0}) + flip(x);
  EXPECT_TRUE(holds(slice(flatten(reversed), 0, 0, 4), {255, 382, 317, 444}));
  EXPECT_TRUE(holds(sum(x, {0, 1, 2, 3, 4, 5, 6}), {127 * 128, 128 * 128}));
}

TEST_P(Types, AnAxisMayHaveMoreEntriesThan32BitsCanCount) {
  constexpr std::int64_t kRows = std::int64_t{1} << 33;
  const Tensor huge = broadcast_to(counting({3}), {kRows, 3});
  EXPECT_EQ(huge.numel(), 3 * kRows);
  EXPECT_TRUE(holds(huge[kRows - 1] + 1, {1, 2, 3}));
}

TEST_P(Types, BothDivisionsAndBothRemaindersFollowTheirSigns) {
  for (const DType dtype : {i8, i32, i64, f32, f64}) {
    const auto of = [&](std::vector<double> values) {
      return stored(std::move(values), {4}, dtype);
    };
    const Tensor a = of({7, -7, 7, -7});
    const Tensor b = of({2, 2, -2, -2});
    EXPECT_TRUE(matches(floor_divide(a, b), of({3, -4, -4, 3})));
    EXPECT_TRUE(matches(trunc_divide(a, b), of({3, -3, -3, 3})));
    EXPECT_TRUE(matches(remainder(a, b), of({1, 1, -1, -1})));
    EXPECT_TRUE(matches(fmod(a, b), of({1, -1, 1, -1})));
  }
}

TEST_P(Types, IntegerDivisionIsExactOverTheWholeRange) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  EXPECT_TRUE(matches(floor_divide(tensor({kMost}), 3), tensor({kMost / 3})));
  EXPECT_TRUE(matches(remainder(tensor({kMost}), 1000), tensor({kMost % 1000})));
  constexpr std::uint64_t kFull = ~std::uint64_t{0};
  EXPECT_TRUE(matches(trunc_divide(tensor({kFull}), 7), tensor({kFull / 7})));
}

TEST_P(Types, IntegerDivisionByZeroGivesZero) {
  for (const DType dtype : kEachIntegerDType) {
    const Tensor zero = zeros({2}, dtype);
    for (const auto divide : {floor_divide, trunc_divide, remainder, fmod}) {
      EXPECT_TRUE(matches(divide(stored({0, 7}, {2}, dtype), zero), zero));
    }
  }
}

TEST_P(Types, TheLowestIntegerOverMinusOneWraps) {
  for (const DType dtype : {i8, i16, i32, i64}) {
    const Tensor lowest = stored({-kInf}, {1}, dtype);
    EXPECT_TRUE(matches(floor_divide(lowest, -1), lowest));
    EXPECT_TRUE(matches(trunc_divide(lowest, -1), lowest));
    EXPECT_TRUE(holds(remainder(lowest, -1), {0}));
    EXPECT_TRUE(holds(fmod(lowest, -1), {0}));
  }
}

TEST_P(Types, AGivenDTypeStopsSumsAndProductsFromWidening) {
  const Tensor x = tensor<std::uint8_t>({200, 100});
  EXPECT_TRUE(matches(sum(x, 0, {.dtype = u8}), full({}, 44, u8)));
  EXPECT_TRUE(matches(prod(x, 0, {.dtype = u8}), full({}, 32, u8)));
  EXPECT_TRUE(matches(cumsum(x, 0, u8), tensor<std::uint8_t>({200, 44})));
  EXPECT_TRUE(holds_scalar(prod(x), 20'000));
  EXPECT_TRUE(holds(cumsum(x, 0), {200, 300}));
}

TEST_P(Types, HalvesAccumulateInF32InConvolutionsAndRunningSums) {
  for (const DType dtype : {f16, bf16}) {
    const Tensor x = ones({1, 4096, 1}, dtype);
    EXPECT_TRUE(matches(conv1d(x, x), full({1, 1, 1}, 4096, dtype)));
    EXPECT_TRUE(matches(cumsum(flatten(x), 0)[-1], full({}, 4096, dtype)));
  }
}

TEST_P(Types, QuantizeRoundsTiesToEvenUnlessToldOtherwise) {
  const Tensor x = floats({-5, -3, -1, 1, 3, 5});
  EXPECT_TRUE(matches(quantize(x, 2, 11), tensor<std::uint8_t>({9, 9, 11, 11, 13, 13})));
  EXPECT_TRUE(matches(quantize(x, 2, 0, {.dtype = i8, .half_away_from_zero = true}),
                      tensor<std::int8_t>({-3, -2, -1, 1, 2, 3})));
}

TEST_P(Types, QuantizeSaturates) {
  const Tensor x = floats({-kInf, -1000, 1000, kInf});
  EXPECT_TRUE(holds(quantize(x, 1, 5), {0, 0, 255, 255}));
  EXPECT_TRUE(holds(quantize(x, 1, 5, {.dtype = i8}), {-128, -128, 127, 127}));
}

TEST_P(Types, DequantizeUndoesQuantizeWithSettingsForEachChannel) {
  const Tensor x = stored({-1.5, -8, 2, 12}, {2, 2});
  const Tensor scale = floats({0.5, 4});
  const Tensor zero_point = tensor<std::uint8_t>({128, 3});
  EXPECT_TRUE(matches(dequantize(quantize(x, scale, zero_point), scale, zero_point), x));
}

}  // namespace
}  // namespace weft::test
