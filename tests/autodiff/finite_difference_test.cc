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

double largest_in(const Tensors& tensors) {
  double largest = 0;
  for (const Tensor& x : tensors) {
    if (is_floating(x.dtype()))
      largest = std::max(largest, largest_magnitude(x.to_vector<double>()));
  }
  return largest;
}

/// Compares along one random direction per input, where any wrong element shows.
void expect_gradients_match(const Function& function, const Tensors& inputs,
                            const Positions& varied, Dice& dice) {
  const Tensor cotangent = draw_like(function(inputs), dice);
  const Tensors results = value_and_gradients(function, inputs, varied, cotangent);
  eval(results);
  const Tensor& value = results[0];
  const double scale = 1 + largest_in({value}) + largest_in(inputs);
  auto next_gradient = results.begin() + 1;
  for (const std::size_t i : varied) {
    const Tensor& gradient = *next_gradient++;
    ASSERT_EQ(gradient.type(), inputs[i].type()) << "input " << i;
    if (gradient.numel() == 0) continue;
    const Tensor direction = draw_like(gradient, dice);
    const double terms = static_cast<double>(value.numel() + gradient.numel());
    EXPECT_NEAR(dot(gradient.to_vector<double>(), direction.to_vector<double>()),
                dot(cotangent.to_vector<double>(), slopes(function, inputs, i, direction)),
                kErrorPerTerm * std::sqrt(terms) * scale)
        << "input " << i;
  }
}

/// The cotangent is one more input, so that the backward pass of a linear op is tested too.
void expect_second_gradients_match(const Function& function, Tensors inputs,
                                   const Positions& varied, Dice& dice) {
  Positions with_cotangent = varied;
  with_cotangent.push_back(inputs.size());
  inputs.push_back(draw_like(function(inputs), dice));
  for (const std::size_t which : varied) {
    SCOPED_TRACE("differentiating the gradient of input " + std::to_string(which));
    const auto gradient = [&](const Tensors& x) {
      return value_and_gradients(function, {x.begin(), x.end() - 1}, {which}, x.back())[1];
    };
    expect_gradients_match(gradient, inputs, with_cotangent, dice);
  }
}

/// Special values lie on kinks or are not finite.
bool is_small_and_ordinary(const Input& input) {
  return input.specials.empty() && Shape(input.sizes).numel().value() <= kMostElements;
}

bool can_be_differenced(const Case& line) {
  return line.traits.differentiable && !line.traits.layout_variant &&
         std::ranges::all_of(line.inputs, is_small_and_ordinary);
}

using FiniteDifferences = testing::TestWithParam<std::string>;

TEST_P(FiniteDifferences, MatchGradientsAndSecondGradients) {
  const ScopedDevice scope(reference_device());
  int checked = 0;
  for (const Case& line : cases_in(GetParam())) {
    if (!can_be_differenced(line)) continue;
    SCOPED_TRACE(line.name);
    Dice dice(2);
    const Tensors inputs = draw(line.inputs, DType::f64, Grain::fine, dice);
    const Tensor value = line.function(inputs);
    // A cast to fewer bits would round the step away.
    if (value.dtype() != DType::f64 || value.numel() > kMostElements) continue;
    const Positions varied = varied_inputs(line, inputs);
    expect_gradients_match(line.function, inputs, varied, dice);
    expect_second_gradients_match(line.function, inputs, varied, dice);
    ++checked;
  }
  EXPECT_GT(checked, 0) << "no case of this family can be checked";
}

INSTANTIATE_TEST_SUITE_P(, FiniteDifferences, testing::ValuesIn(differentiable_families()),
                         [](const auto& family) { return family.param; });

}  // namespace
}  // namespace weft::test
