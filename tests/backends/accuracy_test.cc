#include <weft/compile.h>
#include <weft/device.h>
#include <weft/ops.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "support/checks.h"

namespace weft::test {
namespace {

using Exact = long double;

template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// The promise is for f32. The looser check of f64 catches a detour through f32.
template <class T>
constexpr std::uint64_t kMostUlp = sizeof(T) == 4 ? 4 : 16;

/// The special values, then `count` evenly spaced bit patterns: every exponent of both signs, with
/// subnormals and NaNs.
template <class T>
std::vector<T> whole_range(Bits<T> count) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T special :
       {T(0), T(0.5), T(1), T(2), T(3), Limits::denorm_min(), Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {special, -special});
  }
  const Bits<T> stride = (~Bits<T>{0} / count) | 1;
  for (Bits<T> i = 0; i < count; ++i) values.push_back(std::bit_cast<T>(i * stride));
  return values;
}

/// The whole range, the range of everyday values more densely, and the neighbours of the places
/// where a function has a zero or a pole, or changes regime.
template <class T>
std::vector<T> arguments() {
  using std::numbers::pi;
  std::vector<T> values = whole_range<T>(sizeof(T) == 4 ? 40'009 : 4'001);
  Dice dice(0);
  for (int i = 0; i < 4'000; ++i)
    values.push_back(static_cast<T>(dice.real(-1, 1) * (1 << (i % 8))));
  for (const double edge :
       {0.5, 1.0, 2.0, pi / 4, pi / 2, pi, 100 * pi, 10'000.5 * pi, 87.33655, 88.72284, 89.41599,
        103.97208, 709.782712893384, 710.475860073944, double{std::numeric_limits<T>::min()}}) {
    for (Bits<T> step = 0; step <= 100; ++step) {
      const T value = std::bit_cast<T>(std::bit_cast<Bits<T>>(static_cast<T>(edge)) + step - 50);
      values.insert(values.end(), {value, -value});
    }
  }
  return values;
}

template <class T>
bool is_close(T got, T want) {
  if (std::isnan(want) || std::isnan(got)) return std::isnan(want) && std::isnan(got);
  const std::uint64_t a = std::bit_cast<Bits<T>>(std::abs(got));
  const std::uint64_t b = std::bit_cast<Bits<T>>(std::abs(want));
  const std::uint64_t ulp =
      std::signbit(got) != std::signbit(want) ? a + b : std::max(a, b) - std::min(a, b);
  return ulp <= kMostUlp<T>;
}

/// Some GPUs have no arithmetic on f32 subnormals under Vulkan, and say so.
bool may_flush_subnormals() {
  return std::ranges::any_of(devices(), [](const DeviceInfo& device) {
    return device.name == default_device() &&
           device.features.find("may flush f32 subnormals") != std::string::npos;
  });
}

template <class T>
T flushed(T x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(T(0), x) : x;
}

/// Compares element i of the result with `exact` of element i of each argument.
template <class T>
testing::AssertionResult is_accurate(const Tensor& result, const auto& exact, const auto&... x) {
  const std::span<const T> got = result.span<T>();
  const bool may_flush = sizeof(T) == 4 && may_flush_subnormals();
  for (std::size_t i = 0; i < got.size(); ++i) {
    const auto want = static_cast<T>(exact(x[i]...));
    if (is_close(got[i], want)) continue;
    if (may_flush && is_close(flushed(got[i]), flushed(static_cast<T>(exact(flushed(x[i])...)))))
      continue;
    testing::Message message;
    ((message << ' ' << x[i]), ...);
    return testing::AssertionFailure()
           << result.dtype() << " at" << message << ": " << got[i] << ", not " << want;
  }
  return testing::AssertionSuccess();
}

struct Elementary {
  const char* name;
  Tensor (*function)(const Tensor&);
  Exact (*exact)(Exact);
};

template <class T>
void expect_unary_functions_to_be_accurate() {
  const std::vector<Elementary> functions{
      {"sqrt", sqrt, sqrtl},
      {"rsqrt", rsqrt, [](Exact x) { return 1 / sqrtl(x); }},
      {"reciprocal", reciprocal, [](Exact x) { return 1 / x; }},
      {"exp", exp, expl},
      {"expm1", expm1, expm1l},
      {"log", log, logl},
      {"log1p", log1p, log1pl},
      {"log2", log2, log2l},
      {"log10", log10, log10l},
      {"sin", sin, sinl},
      {"cos", cos, cosl},
      {"tan", tan, tanl},
      {"asin", asin, asinl},
      {"acos", acos, acosl},
      {"atan", atan, atanl},
      {"sinh", sinh, sinhl},
      {"cosh", cosh, coshl},
      {"tanh", tanh, tanhl},
      {"asinh", asinh, asinhl},
      {"acosh", acosh, acoshl},
      {"atanh", atanh, atanhl},
      {"erf", erf, erfl},
  };
  const std::vector<T> x = arguments<T>();
  for (const auto& [name, function, exact] : functions) {
    EXPECT_TRUE(is_accurate<T>(function(tensor(x)), exact, x)) << name;
  }
}

template <class T>
void expect_binary_functions_to_be_accurate() {
  std::vector<T> a;
  std::vector<T> b;
  const auto add = [&](double first, double second) {
    a.push_back(static_cast<T>(first));
    b.push_back(static_cast<T>(second));
  };
  const std::vector<T> coarse = whole_range<T>(151);
  for (const T first : coarse) {
    for (const T second : coarse) add(first, second);
  }
  // Few of those powers are finite and nonzero. These are, and the large ones magnify any error in
  // the logarithm.
  Dice dice(0);
  for (int i = 0; i < 10'000; ++i) {
    const double base = std::exp(dice.real(-1, 1) * std::ldexp(80, -(i % 20)));
    const double exponent = dice.real(-100, 88) / std::log(base);
    add(base, exponent);
    add(-base, std::round(exponent));
  }
  EXPECT_TRUE(is_accurate<T>(pow(tensor(a), tensor(b)), powl, a, b)) << "pow";
  EXPECT_TRUE(is_accurate<T>(atan2(tensor(a), tensor(b)), atan2l, a, b)) << "atan2";
}

WEFT_SUITE_ON_EACH_DEVICE(Accuracy);

TEST_P(Accuracy, OfUnaryFunctionsInF32) { expect_unary_functions_to_be_accurate<float>(); }

TEST_P(Accuracy, OfUnaryFunctionsInF64) { expect_unary_functions_to_be_accurate<double>(); }

TEST_P(Accuracy, OfPowAndAtan2InF32) { expect_binary_functions_to_be_accurate<float>(); }

TEST_P(Accuracy, OfPowAndAtan2InF64) { expect_binary_functions_to_be_accurate<double>(); }

TEST_P(Accuracy, OfConstantPowersThatAreRewritten) {
  const std::vector<float> x = whole_range<float>(10'007);
  for (const double exponent : {-1.0, 0.0, 1.0, 2.0, 3.0, 4.0}) {
    const Tensor result =
        compile([=](const Tensor& base) { return pow(base, exponent); })(tensor(x));
    EXPECT_TRUE(is_accurate<float>(
        result, [=](Exact base) { return powl(base, exponent); }, x))
        << exponent;
  }
}

}  // namespace
}  // namespace weft::test
