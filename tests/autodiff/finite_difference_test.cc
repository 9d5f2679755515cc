// Every case of the table: its gradients, and theirs, against central differences in f64.

#include <weft/ops.h>

#include <algorithm>
#include <cmath>

#include "support/cases.h"
#include "support/checks.h"

namespace weft::test {
namespace {

constexpr double kStep = 1e-7;
/// Rounding leaves an error of 2e-16 / kStep of each term, and truncation far less.
constexpr double kErrorPerTerm = 4 * 2e-16 / kStep;
/// With more elements a step is likely to cross some kink. Parity covers the larger cases.
constexpr std::int64_t kMostElements = 10'000;

Tensor draw_like(const Tensor& x, Dice& dice) {
  return draw(Input{x.shape().sizes()}, DType::f64, Grain::fine, dice);
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) total += a[i] * b[i];
  return total;
}

/// The slope of each element of the result, as one input moves in a direction.
std::vector<double> slopes(const Function& function, const Tensors& inputs, std::size_t moving,
                           const Tensor& direction) {
  const auto value_at = [&](double distance) {
    Tensors moved = inputs;
    moved[moving] = inputs[moving] + distance * direction;
    return function(moved);
  };
  return ((value_at(kStep) - value_at(-kStep)) / (2 * kStep)).to_vector<double>();
}

/// Compares along one random direction per input, where any wrong element shows.
void expect_gradients_match(const Function& function, const Tensors& inputs, Dice& dice) {
  const Tensor value = function(inputs);
  const Tensor cotangent = draw_like(value, dice);
  const Tensors gradients = pull_back(function, inputs, cotangent);
  auto next_gradient = gradients.begin();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_floating(inputs[i].dtype())) continue;
    const Tensor& gradient = *next_gradient++;
    ASSERT_EQ(gradient.type(), inputs[i].type()) << "input " << i;
    if (gradient.numel() == 0) continue;
    const Tensor direction = draw_like(gradient, dice);
    const double terms = static_cast<double>(value.numel() + gradient.numel());
    const double scale = 1 + largest_magnitude(value.to_vector<double>()) +
                         largest_magnitude(inputs[i].to_vector<double>());
    EXPECT_NEAR(dot(gradient.to_vector<double>(), direction.to_vector<double>()),
                dot(cotangent.to_vector<double>(), slopes(function, inputs, i, direction)),
                kErrorPerTerm * std::sqrt(terms) * scale)
        << "input " << i;
  }
}

/// The cotangent is one more input, so that the backward pass of a linear op is tested too.
void expect_second_gradients_match(const Function& function, Tensors inputs, Dice& dice) {
  const auto floating = std::ranges::count(inputs, DType::f64, &Tensor::dtype);
  inputs.push_back(draw_like(function(inputs), dice));
  for (std::size_t which = 0; which < static_cast<std::size_t>(floating); ++which) {
    SCOPED_TRACE("differentiating gradient " + std::to_string(which));
    const auto gradient = [&](const Tensors& x) {
      return pull_back(function, {x.begin(), x.end() - 1}, x.back())[which];
    };
    expect_gradients_match(gradient, inputs, dice);
  }
}

Tensors draw_inputs(const Case& line, Dice& dice) {
  return draw(line.inputs, DType::f64, Grain::fine, dice);
}

bool is_small_and_finite(const Input& input) {
  return input.specials.empty() && Shape(input.sizes).numel().value() <= kMostElements;
}

class FiniteDifferences : public testing::TestWithParam<std::string> {
 protected:
  /// Calls `check(function, inputs, dice)` for each case in the family that has a derivative.
  static void for_each_case(const auto& check) {
    const ScopedDevice scope(reference_device());
    for (const Case& line : cases_in(GetParam())) {
      if (!std::ranges::all_of(line.inputs, is_small_and_finite)) continue;
      SCOPED_TRACE(line.name);
      Dice dice(2);
      const Tensors inputs = draw_inputs(line, dice);
      const Tensor value = line.function(inputs);
      ASSERT_EQ(value.dtype(), DType::f64);
      if (value.numel() <= kMostElements) check(line.function, inputs, dice);
    }
  }
};

TEST_P(FiniteDifferences, MatchGradients) { for_each_case(expect_gradients_match); }

TEST_P(FiniteDifferences, MatchSecondGradients) { for_each_case(expect_second_gradients_match); }

std::vector<std::string> differentiable_families() {
  std::vector<std::string> families = case_families();
  for (const char* stepwise : {"accuracy", "argmax", "cast", "compare", "count"}) {
    std::erase(families, stepwise);
  }
  return families;
}

INSTANTIATE_TEST_SUITE_P(, FiniteDifferences, testing::ValuesIn(differentiable_families()),
                         [](const auto& family) { return family.param; });

}  // namespace
}  // namespace weft::test
