#include <weft/ops.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "support/checks.h"

namespace weft::test {
namespace {

/// Evenly spaced bit patterns, so every exponent of both signs, with subnormals and NaNs; and the
/// places where exp and log change regime.
std::vector<float> whole_range() {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values{Limits::infinity(), -Limits::infinity(), Limits::max(),
                            Limits::denorm_min(), -0.0F};
  for (std::uint64_t bits = 0; bits <= UINT32_MAX; bits += 30'011) {
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  for (const float edge : {1.0F, 88.72284F, -87.33655F, -103.97208F, Limits::min()}) {
    for (int step = -200; step <= 200; ++step) {
      values.push_back(std::bit_cast<float>(std::bit_cast<std::int32_t>(edge) + step));
    }
  }
  return values;
}

/// Counts floats in order, so that a difference is a distance in ulp.
std::int64_t ordinal(float value) {
  const std::int64_t magnitude = std::bit_cast<std::int32_t>(std::abs(value));
  return std::signbit(value) ? -magnitude : magnitude;
}

testing::AssertionResult within_ulp(Tensor (*function)(const Tensor&), double (*exact)(double),
                                    int limit) {
  const std::vector<float> x = whole_range();
  const std::vector<float> got = function(tensor(x)).to_vector<float>();
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto want = static_cast<float>(exact(x[i]));
    const bool is_close =
        std::isnan(want) ? std::isnan(got[i]) : std::abs(ordinal(got[i]) - ordinal(want)) <= limit;
    if (!is_close) {
      return testing::AssertionFailure() << "at " << x[i] << ": " << got[i] << ", not " << want;
    }
  }
  return testing::AssertionSuccess();
}

WEFT_SUITE_ON_EACH_DEVICE(Accuracy);

TEST_P(Accuracy, Exp) {
  EXPECT_TRUE(within_ulp(exp, [](double x) { return std::exp(x); }, 4));
}

TEST_P(Accuracy, Log) {
  EXPECT_TRUE(within_ulp(log, [](double x) { return std::log(x); }, 4));
}

TEST_P(Accuracy, Sqrt) {
  EXPECT_TRUE(within_ulp(sqrt, [](double x) { return std::sqrt(x); }, 4));
}

}  // namespace
}  // namespace weft::test
