// C++ numbers keep their range and their digits for as long as they can.

#include <weft/weft.h>

#include "support/checks.h"

namespace weft::test {
namespace {

WEFT_SUITE_ON_EACH_DEVICE(Numbers);

TEST_P(Numbers, AFactorMayBeOutOfAHalfsRange) {
  EXPECT_TRUE(holds(full({1}, 0x1p-10, DType::f16) * 65536, {64}));
  EXPECT_TRUE(holds(full({1}, 1024, DType::f16) / 131072, {0x1p-7}));
  const auto scale = compile([](const Tensor& x, const Tensor& factor) { return x * factor; });
  EXPECT_TRUE(matches(scale(full({1}, 0x1p-10, DType::f16), 65536.0), full({1}, 64, DType::f16)));
}

TEST_P(Numbers, ArithmeticOnAnArgumentAloneKeepsItsDigits) {
  const auto rest =
      compile([](const Tensor& x, const Tensor& share) { return x * sqrt(1 - share); });
  EXPECT_TRUE(holds(rest(tensor({1.0}), 1 - 0x1p-40), {0x1p-20}));
  EXPECT_TRUE(matches(rest(tensor({1.F}), 1 - 0x1p-40), tensor({0x1p-20F})));
}

}  // namespace
}  // namespace weft::test
