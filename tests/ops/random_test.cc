#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>

#include "support/checks.h"

namespace weft::test {
namespace {

Tensor draw_seeded(std::uint64_t seed) {
  Generator generator(seed);
  return uniform({1001}, {.generator = &generator});
}

TEST(Uniform, DependsOnTheSeedAndNotOnTheDevice) {
  const Tensor first = draw_seeded(7);
  EXPECT_FALSE(equal(first, draw_seeded(8)));
  for (const Device& device : all_devices()) {
    const ScopedDevice scope(device);
    EXPECT_TRUE(same_bits(draw_seeded(7), first)) << device;
  }
}

TEST(Uniform, ManualSeedRestartsTheDefaultStream) {
  manual_seed(3);
  const Tensor first = uniform({8});
  const Tensor second = uniform({8});
  manual_seed(3);
  EXPECT_TRUE(same_bits(uniform({8}), first));
  EXPECT_FALSE(equal(first, second));
}

TEST(Uniform, FillsItsRangeEvenlyAndWithoutPattern) {
  constexpr double kDraws = 100'000;
  Generator generator(1);
  const Tensor x = uniform({100'000}, {.low = -1, .high = 3, .generator = &generator});
  EXPECT_GE(amin(x).item<double>(), -1);
  EXPECT_LE(amax(x).item<double>(), 3);
  // Five standard errors, of a share and of a product of independent draws.
  for (const double share : {0.01, 0.25, 0.5, 0.99}) {
    EXPECT_TRUE(holds_scalar(mean(x < (4 * share) - 1), share,
                             5 * std::sqrt(share * (1 - share) / kDraws)));
  }
  const Tensor neighbours = (slice(x, 0, 1) - 1) * (slice(x, 0, 0, -1) - 1);
  EXPECT_TRUE(holds_scalar(mean(neighbours), 0, 5 * (4.0 / 3) / std::sqrt(kDraws)));
}

TEST(Uniform, NeverRoundsUpToOne) {
  Generator generator(1);
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    const Tensor x = uniform({20'000}, {.dtype = dtype, .generator = &generator});
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_LT(amax(x).item<double>(), 1) << dtype;
  }
}

TEST(Uniform, RefusesAnIntegerDType) {
  EXPECT_TRUE(fails([] { uniform({2}, {.dtype = DType::i32}); }, {"uniform:", "i32"}));
}

}  // namespace
}  // namespace weft::test
