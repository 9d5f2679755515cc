#include <weft/ops.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <tuple>

#include "support/checks.h"

namespace weft::test {
namespace {

using enum DType;

WEFT_SUITE_ON_EACH_DEVICE(Elementwise);

TEST_P(Elementwise, UnaryOperations) {
  const Tensor x = floats({-2, 0, 0.25});
  EXPECT_TRUE(holds(-x, {2, 0, -0.25}));
  EXPECT_TRUE(holds(abs(x), {2, 0, 0.25}));
  EXPECT_TRUE(holds(square(x), {4, 0, 0.0625}));
  EXPECT_TRUE(holds(sqrt(x), {kNan, 0, 0.5}));
  EXPECT_TRUE(holds(relu(x), {0, 0, 0.25}));
  EXPECT_TRUE(holds(exp(floats({0, -kInf, kInf, 200, -200})), {1, 0, kInf, kInf, 0}));
  EXPECT_TRUE(holds(log(floats({1, 0, -1, kInf})), {0, -kInf, kNan, kInf}));
}

TEST_P(Elementwise, BinaryOperations) {
  const Tensor a = floats({1, 6, -3});
  const Tensor b = floats({4, 2, 0});
  EXPECT_TRUE(holds(a + b, {5, 8, -3}));
  EXPECT_TRUE(holds(a - b, {-3, 4, -3}));
  EXPECT_TRUE(holds(a * b, {4, 12, 0}));
  EXPECT_TRUE(holds(a / b, {0.25, 3, -kInf}));
  EXPECT_TRUE(holds(maximum(a, b), {4, 6, 0}));
  EXPECT_TRUE(holds(minimum(a, b), {1, 2, -3}));
  EXPECT_TRUE(holds(where(a > b, a, -1), {-1, 6, -1}));
  EXPECT_TRUE(holds(12 / a - 1, {11, 1, -5}));
}

TEST_P(Elementwise, ComparisonsGiveBoolAndNanIsUnordered) {
  const Tensor x = floats({1, 2, 3, kNan});
  EXPECT_TRUE(matches(x == 2, tensor({false, true, false, false})));
  EXPECT_TRUE(matches(x != 2, tensor({true, false, true, true})));
  EXPECT_TRUE(matches(x < 2, tensor({true, false, false, false})));
  EXPECT_TRUE(matches(x <= 2, tensor({true, true, false, false})));
  EXPECT_TRUE(matches(x > 2, tensor({false, false, true, false})));
  EXPECT_TRUE(matches(x >= 2, tensor({false, true, true, false})));
}

TEST_P(Elementwise, OperandsBroadcast) {
  EXPECT_TRUE(holds(counting({2, 1}) * 10 + counting({3}), {2, 3}, {0, 1, 2, 10, 11, 12}));
  EXPECT_TRUE(holds(zeros({0, 3}) + counting({3}), {0, 3}, {}));
}

TEST_P(Elementwise, NanPassesThroughInAVectorsBodyAndTail) {
  const std::vector<double> nans(67, kNan);
  const Tensor nan = floats(nans);
  const Tensor other = counting({67});
  for (const Tensor& result :
       {relu(nan), maximum(nan, other), maximum(other, nan), minimum(nan, other),
        minimum(other, nan), clamp(nan, 0, 1), clamp(other, nan), clamp(other, 0, nan)}) {
    EXPECT_TRUE(holds(result, nans));
  }
}

TEST_P(Elementwise, ArithmeticIsNotSimplifiedPastNan) {
  const Tensor x = floats({kNan, kInf, 1});
  const Tensor same = x;
  EXPECT_TRUE(holds(x * 0, {kNan, kNan, 0}));
  EXPECT_TRUE(holds(x - same, {kNan, kNan, 0}));
}

TEST_P(Elementwise, IntegersWrapEvenInsideAChain) {
  const Tensor bytes = tensor<std::uint8_t>({200, 3});
  EXPECT_TRUE(holds(bytes + 100, {44, 103}));
  EXPECT_TRUE(holds(bytes + 100 > 50, {0, 1}));
  EXPECT_TRUE(holds(cast(bytes * 2, f32), {144, 6}));
  EXPECT_TRUE(holds(abs(tensor<std::int8_t>({-128, -5})), {-128, 5}));
  using Limits = std::numeric_limits<std::int64_t>;
  EXPECT_EQ((tensor({Limits::max()}) + 1).item<std::int64_t>(), Limits::min());
}

TEST_P(Elementwise, WideIntegersKeepEveryBit) {
  constexpr std::uint64_t kHuge = (std::uint64_t{1} << 63) + 1;
  const Tensor x = tensor<std::uint64_t>({kHuge, 1});
  EXPECT_TRUE(matches(x + 2, tensor<std::uint64_t>({kHuge + 2, 3})));
  EXPECT_TRUE(matches(x == kHuge - 1, tensor({false, false})));
  EXPECT_TRUE(matches(x > 5, tensor({true, false})));
}

TEST_P(Elementwise, DivisionIsTrueDivision) {
  EXPECT_TRUE(matches(tensor({7, -1, 1}) / tensor({2, 4, 0}), floats({3.5, -0.25, kInf})));
}

TEST_P(Elementwise, ANumberKeepsItsPrecisionBesideF64) {
  EXPECT_TRUE(holds(ones({1}, f64) * 0.1, {0.1}));
  EXPECT_TRUE(holds(ones({1}) * 0.1, {double{0.1F}}));
}

TEST_P(Elementwise, CastToIntegerTruncatesSaturatesAndZeroesNan) {
  const Tensor x = floats({-1.9, 1.9, 300, -300, kNan, kInf, -kInf});
  EXPECT_TRUE(holds(cast(x, i8), {-1, 1, 127, -128, 0, 127, -128}));
  EXPECT_TRUE(holds(cast(x, u8), {0, 1, 255, 0, 0, 255, 0}));
  EXPECT_TRUE(holds(cast(x, i32), {-1, 1, 300, -300, 0, 0x1p31 - 1, -0x1p31}));
  using Limits = std::numeric_limits<std::int64_t>;
  EXPECT_TRUE(matches(cast(floats({0x1p63, -1e30}), i64), tensor({Limits::max(), Limits::min()})));
}

TEST_P(Elementwise, CastBetweenIntegersWraps) {
  EXPECT_TRUE(holds(cast(tensor({-1, 256, 300}), u8), {255, 0, 44}));
}

TEST_P(Elementwise, CastToBoolIsNotZero) {
  EXPECT_TRUE(holds(cast(floats({-1, 0, 1, 0.5, -0.0, kNan}), boolean), {1, 0, 1, 1, 0, 1}));
  EXPECT_TRUE(holds(cast(tensor({256, 0}), boolean), {1, 0}));
}

TEST_P(Elementwise, AWrittenCastRoundsToEvenHoweverItIsFused) {
  const auto through = [](const Tensor& x, DType dtype) {
    return cast(cast(x + 0, dtype), f32) * 1;
  };
  EXPECT_TRUE(holds(through(floats({2049, 2051, 65519, 65520, 0x1p-24, 0x1p-25, kNan}), f16),
                    {2048, 2052, 65504, kInf, 0x1p-24, 0, kNan}));
  EXPECT_TRUE(holds(through(floats({257, 259, 257.5, kNan}), bf16), {256, 260, 258, kNan}));
  EXPECT_TRUE(holds(through(floats({2.7, -2.7}), i32), {2, -2}));
  EXPECT_TRUE(holds(through(floats({2.7, 0}), boolean), {1, 0}));
  EXPECT_TRUE(holds(cast(cast(tensor({0.1}), f32), f64), {double{0.1F}}));
}

TEST_P(Elementwise, EachRoundingGoesItsOwnWay) {
  const Tensor x = floats({-2.5, -1.5, -0.25, 0.5, 1.5, 1.75, 0x1p40, kNan});
  EXPECT_TRUE(holds(floor(x), {-3, -2, -1, 0, 1, 1, 0x1p40, kNan}));
  EXPECT_TRUE(holds(ceil(x), {-2, -1, 0, 1, 2, 2, 0x1p40, kNan}));
  EXPECT_TRUE(holds(round(x), {-2, -2, 0, 0, 2, 2, 0x1p40, kNan}));
  EXPECT_TRUE(holds(trunc(x), {-2, -1, 0, 0, 1, 1, 0x1p40, kNan}));
}

TEST_P(Elementwise, SignAndTheTestsForSpecialValues) {
  const Tensor x = floats({-kInf, 0, 3, kNan});
  EXPECT_TRUE(holds(sign(x), {-1, 0, 1, 0}));
  EXPECT_TRUE(matches(isnan(x), tensor({false, false, false, true})));
  EXPECT_TRUE(matches(isinf(x), tensor({true, false, false, false})));
  EXPECT_TRUE(matches(logical_not(x), tensor({false, true, false, false})));
}

TEST_P(Elementwise, LogicLooksAtWholeValuesAndBitLogicAtEachBit) {
  const Tensor a = tensor({0, 0, 6, 6});
  const Tensor b = tensor({0, 3, 0, 3});
  EXPECT_TRUE(matches(logical_and(a, b), tensor({false, false, false, true})));
  EXPECT_TRUE(matches(logical_or(a, b), tensor({false, true, true, true})));
  EXPECT_TRUE(matches(logical_xor(a, b), tensor({false, true, true, false})));
  EXPECT_TRUE(matches(a & b, tensor({0, 0, 0, 2})));
  EXPECT_TRUE(matches(a | b, tensor({0, 3, 6, 7})));
  EXPECT_TRUE(matches(a ^ b, tensor({0, 3, 6, 5})));
  EXPECT_TRUE(matches(~b, tensor({-1, -4, -1, -4})));
  EXPECT_TRUE(matches(~tensor({true, false}), tensor({false, true})));
}

TEST_P(Elementwise, AShiftOutOfRangeShiftsEveryBitOut) {
  const Tensor counts = tensor<std::int8_t>({1, 7, 8, 64, -1});
  EXPECT_TRUE(holds(shift_left(3, counts), {6, -128, 0, 0, 0}));
  EXPECT_TRUE(holds(shift_right(100, counts), {50, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(shift_right(-100, counts), {-50, -1, -1, -1, -1}));
  EXPECT_TRUE(holds(shift_right(tensor({1U << 31}), 31), {1}));
}

TEST_P(Elementwise, AnIntegerPowerIsExactAndANegativeOneTruncates) {
  EXPECT_TRUE(matches(pow(tensor({3, 0, -2, 2, 1, -1}), tensor({19, 0, 3, -1, -5, -5})),
                      tensor({1'162'261'467, 1, -8, 0, 1, -1})));
}

TEST_P(Elementwise, ClampTakesEitherBoundOrBoth) {
  const Tensor x = floats({-5, 1, 5});
  EXPECT_TRUE(holds(clamp(x, 0, 2), {0, 1, 2}));
  EXPECT_TRUE(holds(clamp(x, 0), {0, 1, 5}));
  EXPECT_TRUE(holds(clamp(x, std::nullopt, floats({0, 0, 9})), {-5, 0, 5}));
  EXPECT_TRUE(holds(clamp(x, 3, 2), {2, 2, 2})) << "the upper bound wins, as in PyTorch";
}

TEST_P(Elementwise, ActivationsFollowTheirFormulas) {
  const Tensor x = floats({-2, 0, 1});
  const auto near = [](const Tensor& y, const std::vector<double>& want) {
    return holds(y, {3}, want, kFewRoundings);
  };
  EXPECT_TRUE(near(leaky_relu(x, 0.25), {-0.5, 0, 1}));
  EXPECT_TRUE(near(elu(x, 2), {-1.72932943, 0, 1}));
  EXPECT_TRUE(near(sigmoid(x), {0.11920292, 0.5, 0.73105858}));
  EXPECT_TRUE(near(gelu(x), {-0.04550026, 0, 0.84134475}));
  EXPECT_TRUE(near(gelu(x, {.tanh = true}), {-0.04540231, 0, 0.84119199}));
  EXPECT_TRUE(near(silu(x), {-0.23840584, 0, 0.73105858}));
  EXPECT_TRUE(near(softplus(x), {0.12692801, 0.69314718, 1.31326169}));
  EXPECT_TRUE(near(softplus(x, {.beta = 2, .threshold = 1}), {0.00907496, 0.34657359, 1}));
  EXPECT_TRUE(near(hardswish(x), {-1.0 / 3, 0, 2.0 / 3}));
}

TEST_P(Elementwise, ActivationsDoNotOverflow) {
  const Tensor x = floats({-1000, 1000});
  EXPECT_TRUE(holds(sigmoid(x), {0, 1}));
  EXPECT_TRUE(holds(elu(x), {-1, 1000}));
  for (const Tensor& y : {gelu(x), gelu(x, {.tanh = true}), silu(x), softplus(x), hardswish(x)}) {
    EXPECT_TRUE(holds(y, {2}, {0, 1000}, 1000 * kF32Epsilon));
  }
}

TEST(Promotion, TensorsPromoteAsInPyTorch) {
  const std::vector<std::tuple<DType, DType, DType>> rules{
      {boolean, u8, u8}, {u8, i8, i16},    {u8, i32, i32},  {i16, i64, i64}, {i64, f16, f16},
      {i32, f32, f32},   {f16, bf16, f32}, {f16, f32, f32}, {f32, f64, f64}, {boolean, bf16, bf16}};
  for (const auto& [a, b, result] : rules) {
    EXPECT_EQ((ones({2}, a) + ones({2}, b)).dtype(), result) << a << " + " << b;
    EXPECT_EQ((ones({2}, b) * ones({2}, a)).dtype(), result) << b << " * " << a;
  }
}

TEST(Promotion, ANumberOnEitherSideTakesTheTensorsDType) {
  EXPECT_EQ((ones({2}, u8) + 1).dtype(), u8);
  EXPECT_EQ((std::int64_t{1} - ones({2}, i16)).dtype(), i16);
  EXPECT_EQ((0.5 * ones({2}, f16)).dtype(), f16);
  EXPECT_EQ((ones({}, f32) + 0.5).dtype(), f32);
}

TEST(Promotion, FractionsOfIntegersAreF32) {
  EXPECT_EQ((ones({2}, i64) * 0.5).dtype(), f32);
  EXPECT_EQ((ones({2}, u8) / 255).dtype(), f32);
  EXPECT_EQ(sqrt(ones({2}, i32)).dtype(), f32);
}

TEST(ElementwiseErrors, NameTheOperationAndWhatIsWrong) {
  EXPECT_TRUE(fails([] { maximum(ones({2, 3}), ones({4})); }, {"maximum:", "[2, 3]", "[4]"}));
  EXPECT_TRUE(fails([] { ones({2, 3}) + ones({4}); }, {"add:", "[2, 3]", "[4]"}));
  EXPECT_TRUE(fails([] { ones({2}, u8) + 256; }, {"256", "u8"}));
  EXPECT_TRUE(fails([] { ones({2}, u8) * -1; }, {"-1", "u8"}));
  EXPECT_TRUE(fails([] { where(ones({2}), 1, ones({2})); }, {"where:", "f32"}));
  EXPECT_TRUE(fails([] { exp(Tensor()); }, {}));
}

}  // namespace
}  // namespace weft::test
