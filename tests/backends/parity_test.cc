// Every case of the table, on every optimized device, against the reference.

#include <weft/ops.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/cases.h"
#include "support/checks.h"

namespace weft::test {
namespace {

/// One draw of a case's inputs, and what the reference makes of them.
struct Trial {
  const Case* line;
  Grain grain;
  Tensors inputs;
  /// Undefined if gradients are not compared.
  Tensor cotangent = {};
  Tensors expected = {};
};

/// The value, then the gradients.
Tensors run(const Trial& trial) {
  Tensors results{trial.line->function(trial.inputs)};
  if (trial.cotangent.defined()) {
    const Tensors gradients = pull_back(trial.line->function, trial.inputs, trial.cotangent);
    results.insert(results.end(), gradients.begin(), gradients.end());
  }
  eval(results);
  return results;
}

Trial prepare(const Case& line, DType dtype, Grain grain) {
  Dice dice(1);
  Trial trial{&line, grain, draw(line.inputs, dtype, grain, dice)};
  const Tensor value = line.function(trial.inputs);
  // With fewer bits, rounding could put two devices on different sides of a kink.
  const bool same_kinks = dtype == DType::f64 || (dtype == DType::f32 && grain == Grain::coarse);
  if (same_kinks && is_floating(value.dtype())) {
    trial.cotangent = draw(Input{value.shape().sizes()}, value.dtype(), grain, dice);
  }
  trial.expected = run(trial);
  return trial;
}

std::vector<Trial> prepare(const std::vector<Case>& lines) {
  const ScopedDevice scope(reference_device());
  std::vector<Trial> trials;
  for (const Case& line : lines) {
    for (const DType dtype : line.dtypes) trials.push_back(prepare(line, dtype, Grain::coarse));
    // Coarse values would not notice a kernel that drops bits of the mantissa.
    for (const DType dtype : line.dtypes) {
      if (dtype >= DType::f32) trials.push_back(prepare(line, dtype, Grain::fine));
    }
  }
  return trials;
}

double epsilon_of(DType dtype) {
  switch (dtype) {
    case DType::f16:
      return 0x1p-10;
    case DType::bf16:
      return 0x1p-7;
    case DType::f64:
      return std::numeric_limits<double>::epsilon();
    default:
      return kF32Epsilon;
  }
}

/// A few roundings in the result's dtype, and in the accumulator's (f32 at least) a few more plus
/// the random walk of a sum, which has no more terms than the largest tensor has elements.
double tolerance(const Trial& trial, const Tensor& want) {
  std::int64_t terms = trial.expected[0].numel();
  for (const Tensor& input : trial.inputs) terms = std::max(terms, input.numel());
  const double stored = epsilon_of(want.dtype());
  const double accumulated = std::min(stored, kF32Epsilon);
  const double relative = (2 * stored) + ((8 + std::sqrt(terms)) * accumulated);
  // A rounded sum that cancels keeps the error of its terms, which are about 1 in size. Where it
  // cancels wholly, the reference's result is itself only rounding.
  const double scale = largest_magnitude(want.to_vector<double>());
  const bool may_cancel = trial.grain == Grain::fine || scale <= relative;
  return relative * std::max(may_cancel ? 1.0 : 0.0, scale);
}

testing::AssertionResult agrees_with_reference(const Trial& trial) {
  const Tensors results = run(trial);
  for (std::size_t i = 0; i < results.size(); ++i) {
    auto result = matches(results[i], trial.expected[i], tolerance(trial, trial.expected[i]));
    if (!result)
      return result << (i == 0 ? " in the value" : " in gradient " + std::to_string(i - 1));
  }
  return testing::AssertionSuccess();
}

using Parity = testing::TestWithParam<std::string>;

TEST_P(Parity, ValuesAndGradientsMatchTheReference) {
  const std::vector<Case> lines = cases_in(GetParam());
  const std::vector<Trial> trials = prepare(lines);
  for (const Device& device : optimized_devices()) {
    const ScopedDevice scope(device);
    for (const Trial& trial : trials) {
      EXPECT_TRUE(agrees_with_reference(trial))
          << trial.line->name << ", from " << trial.inputs[0].dtype() << ", on " << device;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Parity, testing::ValuesIn(case_families()),
                         [](const auto& family) { return family.param; });

}  // namespace
}  // namespace weft::test
