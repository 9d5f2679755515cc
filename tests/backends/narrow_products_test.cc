// Products of 8-bit integers and of bf16, on each SIMD target. The portable target spells out the
// instructions that this processor may lack.

#include <gmock/gmock.h>
#include <weft/weft.h>

#include "support/checks.h"
#include "support/rewrites.h"

namespace weft::test {
namespace {

using std::int64_t;
using testing::ContainsRegex;
using X = const Tensor&;

class NarrowProducts : public OnEachDevice {
 protected:
  static Tensor on_reference(const Rewritten& function, X x) {
    const ScopedDevice scope(reference_device());
    return compile(function)(x);
  }

  /// With the weights prepared, and where they lie. The tolerance is relative to the largest.
  static testing::AssertionResult gives(const Tensor& want, const Rewritten& function, X x,
                                        double tolerance = 0) {
    const double allowed = tolerance * largest_magnitude(want.to_vector<double>());
    for (const bool prepares : {true, false}) {
      auto result = matches(compile(function, {.prepares_weights = prepares})(x), want, allowed);
      if (!result) return result << " for " << x.shape() << ", prepared " << prepares;
    }
    return testing::AssertionSuccess();
  }

  static testing::AssertionResult agrees(const Rewritten& function, X x, double tolerance = 0) {
    return gives(on_reference(function, x), function, x, tolerance);
  }

  static std::string plan_of(const Rewritten& function, X x) {
    return trace(function, {x.type()}).plan().text;
  }

  /// Over the dtype's whole range, so that pairs of products pass 16 bits.
  Tensor bytes(const Sizes& sizes, DType dtype) {
    const double low = dtype == DType::u8 ? 0 : -128;
    return draw({.sizes = sizes,
                 .low = low,
                 .high = low + 255,
                 .dtype = dtype,
                 .specials = {low, low + 255}},
                dtype, Grain::coarse, dice_);
  }

 private:
  Dice dice_{7};
};

INSTANTIATE_TEST_SUITE_P(, NarrowProducts, testing::ValuesIn(optimized_devices()),
                         testing::PrintToStringParamName());

struct Sized {
  int64_t rows, depth, columns;
};

/// Edges of tiles and of words, and a depth that takes several parts.
constexpr std::array<Sized, 6> kSizes{
    {{1, 64, 80}, {3, 34, 33}, {5, 7, 3}, {13, 96, 47}, {50, 130, 70}, {7, 4500, 40}}};

bool is_cpu() { return !is_gpu(default_device()); }
Tensor centred(X steps, X zero) { return cast(steps, DType::i32) - cast(zero, DType::i32); }
Tensor rounded_to_bf16(X x) { return cast(cast(x, DType::bf16), DType::f32); }

TEST_P(NarrowProducts, IntegerMatmulIsExactForEverySignAndZeroPoint) {
  for (std::size_t i = 0; i < 2 * kSizes.size(); ++i) {
    const auto [rows, depth, columns] = kSizes.at(i / 2);
    const DType first = i % 2 == 0 ? DType::u8 : DType::i8,
                second = i % 3 == 0 ? DType::u8 : DType::i8;
    const Tensor x = bytes({rows, depth}, first);
    const Variable x_zero(bytes({}, first));
    const Variable w(bytes({depth, columns}, second)), w_zeros(bytes({columns}, second));
    const Tensor bias = cast(bytes({columns}, DType::i8), DType::i32);
    const auto product = [&](X a) {
      return matmul(centred(a, x_zero), centred(w, w_zeros)) + bias;
    };
    EXPECT_TRUE(agrees(product, x));
    if (!is_cpu()) continue;
    EXPECT_THAT(plan_of(product, x), ContainsRegex("matmul (i16|bytes) add\n"));
  }
}

TEST_P(NarrowProducts, QuantizedConvolutionsPassIntegersFromOneToTheNext) {
  for (const DType dtype : {DType::u8, DType::i8}) {
    // With scales that are powers of two, f32 is exact too, and so rounds every tie alike.
    const Tensor x = bytes({2, 3, 9, 11}, dtype), scale = full({}, 0.25), bias = counting({20});
    const Tensor scales = reshape(pow(2, -8.0 - remainder(arange(20), 3)), {20, 1, 1, 1});
    const Variable first(bytes({20, 3, 3, 3}, DType::i8)), second(bytes({9, 20, 3, 1}, DType::i8));
    const Variable zero(bytes({}, dtype));
    const auto network = [&](X a) {
      Tensor y = conv2d(dequantize(a, scale, zero), dequantize(first, scales, 0), bias,
                        {.stride = 2, .padding = 1});
      y = quantize(relu(y), scale, zero, {.dtype = dtype});
      return conv2d(pad(dequantize(y, scale, zero), {0, 0, 0, 1}), dequantize(second, 0.5, 0), {},
                    {.padding = {1, 0}});
    };
    EXPECT_TRUE(agrees(network, x));
    if (!is_cpu()) continue;
    EXPECT_THAT(plan_of(network, x), ContainsRegex("conv (i16|bytes) cast mul add relu div round"));
    EXPECT_THAT(plan_of(network, x), ContainsRegex("conv (i16|bytes) cast mul\n"));
  }
}

TEST_P(NarrowProducts, ACurveComesBeforeTheNextRounding) {
  const Variable w(bytes({21, 40}, DType::i8));
  const auto layer = [&](X a) {
    return quantize(leaky_relu(linear(dequantize(a, 0.25, 9), dequantize(w, 0x1p-8, 0)), 0.5), 2,
                    99);
  };
  const Tensor x = bytes({13, 40}, DType::u8);
  EXPECT_TRUE(agrees(layer, x));
  if (!is_cpu()) return;
  EXPECT_THAT(plan_of(layer, x), ContainsRegex("matmul (i16|bytes) [a-z ]*where div round"));
}

TEST_P(NarrowProducts, ZeroPointsThatAreNoStepsAreLeftInF32) {
  const Variable w(bytes({40, 64}, DType::i8));
  for (const double zero : {0.5, 300.0}) {
    const auto product = [&](X a) { return linear(dequantize(a, 1, zero), dequantize(w, 1, 0)); };
    EXPECT_TRUE(agrees(product, bytes({5, 64}, DType::u8)));
  }
}

TEST_P(NarrowProducts, WeightsInBf16OrF32AreReadExactlyWhereTheyLie) {
  for (const auto& [rows, depth, columns] : kSizes) {
    for (const DType dtype : {DType::bf16, DType::f32}) {
      const Variable w(cast(noise({columns, depth}, 1), dtype));
      const Tensor x = noise({rows, depth}), bias = noise({columns}, 2);
      const auto layer = [&](X a) { return silu(linear(a, w, bias)); };
      EXPECT_TRUE(agrees(layer, x, 4 * kFewRoundings));
      if (!is_cpu() || dtype != DType::bf16 || depth < 32) continue;
      EXPECT_THAT(plan_of(layer, x), ContainsRegex("matmul bf16_weights add sigmoid mul"));
    }
  }
}

TEST_P(NarrowProducts, PrecisionBf16RoundsOnlyOperands) {
  const Tensor x = noise({2, 34, 9, 7}), filters = noise({40, 34, 3, 3}, 1),
               w = noise({33, 800}, 2);
  const auto conv = [&](X a) { return conv2d(a, filters, {}, {.stride = 2, .padding = 1}); };
  const auto layer = [&](X a) { return linear(a, w); };
  const std::vector<std::pair<Rewritten, Tensor>> products{{conv, x}, {layer, noise({19, 800})}};
  for (const auto& [product, input] : products) {
    const Tensor exact = on_reference(product, input);
    const ScopedPrecision precision(Precision::bf16);
    EXPECT_TRUE(gives(exact, product, input, 0x1p-7));
    EXPECT_FALSE(gives(exact, product, input, 0x1p-13)) << "nothing was rounded";
  }
  if (!is_cpu()) return;
  const Tensor coarse = rounded_to_bf16(x), coarse_filters = rounded_to_bf16(filters);
  eval({coarse, coarse_filters});
  const ScopedPrecision precision(Precision::bf16);
  EXPECT_TRUE(agrees([&](X a) { return conv2d(a, coarse_filters, {}, {.stride = 2}); }, coarse,
                     4 * kFewRoundings));
}

TEST_P(NarrowProducts, MixedPrecisionGradientsStayNearThoseOfF32) {
  const Tensor filters = noise({32, 32, 2, 2}, 1), w = noise({40, 32}, 2), x = noise({3, 32, 5, 4});
  const Rewritten gradient = grad(
      [&](X a) { return sum(square(linear(permute(conv2d(a, filters), {0, 2, 3, 1}), w))) / 64; });
  const Tensor exact = on_reference(gradient, x);
  for (const Precision narrow : {Precision::bf16, Precision::f16}) {
    const ScopedPrecision precision(narrow);
    EXPECT_TRUE(gives(exact, gradient, x, narrow == Precision::bf16 ? 0x1p-6 : 0x1p-9));
  }
}

TEST_P(NarrowProducts, BlocksMultiplyAsTheWeightTheyStandFor) {
  for (const auto& [rows, depth, columns] : kSizes) {
    for (const int bits : {8, 4}) {
      const Tensor x = noise({rows, depth}), bias = noise({columns}, 2);
      const nn::QuantizedLinear layer(noise({columns, depth}, 1), bias, bits);
      const Tensor want =
          on_reference([&](X a) { return relu(linear(a, layer.weight(), bias)); }, x);
      // Up to four rows are rounded to 16 bits.
      const double tolerance = rows <= 4 ? 0x1p-15 : 8 * kFewRoundings;
      EXPECT_TRUE(gives(want, [&](X a) { return relu(layer(a)); }, x, tolerance)) << bits;
    }
  }
}

TEST_P(NarrowProducts, BlocksTakeRowsOfAnyMagnitudeAndPassNan) {
  const nn::QuantizedLinear layer(noise({17, 64}, 1), {}, 8);
  for (const double size : {0.0, 1e-20, 1e20})
    EXPECT_TRUE(agrees([&](X a) { return layer(a); }, noise({1, 64}) * size, 0x1p-15));
  EXPECT_TRUE(all(isnan(layer(where(arange(64) == 41, kNan, noise({64}))))).item<bool>());
}

TEST_P(NarrowProducts, ALongDotDoesNotDrift) {
  const Tensor tenths = full({1, 1 << 20}, 0.1), w = ones({2, 1 << 20});
  eval({tenths, w});
  EXPECT_TRUE(holds(linear(tenths, w), {1, 2}, {104857.6, 104857.6}, 5));
}

TEST_P(NarrowProducts, F16SparesWholeNumbersAndScalesOperandsFirst) {
  const ScopedPrecision precision(Precision::f16);
  const Tensor pixels = full({2, 4, 4}, 65535.0);
  const Variable w(full({4, 4}, 0.25)), counts(full({2, 4, 4}, 63.0));
  EXPECT_TRUE(agrees([&](X a) { return linear(a / 65535, w); }, pixels, 0x1p-10));
  EXPECT_TRUE(agrees([&](X a) { return cast(matmul(a, counts), DType::i32); }, pixels));
}

TEST(QuantizedBlocks, EachWeightIsWithinHalfAStepOrClippedByLessThanOne) {
  const Tensor w = noise({21, 70}) * pow(10.0, unsqueeze(arange(21) - 10, 1)),
               largest = amax(abs(w), 1, {.keepdims = true});
  for (const auto& [bits, steps] : {std::pair{8, 250}, {4, 4}}) {
    const Tensor error = abs(dequantize_blocks(quantize_blocks(w, bits)) - w) / largest;
    EXPECT_LT(amax(error).item<float>(), 1.0 / steps);
    EXPECT_LT(mean(error).item<float>(), 1.0 / (1 << bits) / 1.8);
  }
  EXPECT_TRUE(holds(dequantize_blocks(quantize_blocks(zeros({1, 2}), 4)), {1, 2}, {0, 0}));
}

TEST(QuantizedBlocks, TheStoredLayoutIsAsDocumented) {
  // Row 1 is -8, -7, ... 7, twice, so its scale is 1 and its codes count from 0 to 15.
  const QuantizedBlocks blocks =
      quantize_blocks(stack({zeros({32}), remainder(arange(32), 16) - 8.0}), 4);
  EXPECT_EQ(blocks.codes.type(), (TensorType{DType::i32, {1, 4, 16}}));
  EXPECT_TRUE(
      holds(select(blocks.codes[0], 1, 1), {0x76543210, -0x1234568, 0x76543210, -0x1234568}));
  EXPECT_EQ(blocks.scales[0][0][1].item<float>(), 1);
}

TEST(QuantizedBlocks, RowsAndGradientsAreThoseOfTheWeight) {
  const nn::QuantizedLinear layer(noise({35, 40}), {}, 4);
  const Tensor indices = tensor(std::vector<int>{34, 0, 17, 17});
  EXPECT_TRUE(matches(layer.rows(indices), take(layer.weight(), indices)));
  EXPECT_TRUE(
      matches(grad([&](X x) { return sum(layer(x)); })(noise({40})), sum(layer.weight(), 0), 1e-5));
  EXPECT_TRUE(fails([&] { eval(layer.rows(indices + 1)); }, {"block_embedding", "35"}));
  EXPECT_TRUE(fails([&] { layer(noise({41})); }, {"[41]", "[35, 40]"}));
  EXPECT_TRUE(fails([&] { quantize_blocks(noise({2, 2}), 5); }, {"8 or 4 bits"}));
  EXPECT_TRUE(fails([&] { dequantize_blocks({layer.codes, layer.scales, 35, 70}); }, {"[35, 70]"}));
}

}  // namespace
}  // namespace weft::test
