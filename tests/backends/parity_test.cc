// Every case of the table, on every optimized device, against the reference.

#include <weft/compile.h>
#include <weft/device.h>

#include "support/cases.h"
#include "support/checks.h"
#include "support/trial.h"

namespace weft::test {
namespace {

/// What the reference makes of a trial.
struct Expectation {
  Trial trial;
  Tensors results;
  std::vector<double> allowed;
};

std::vector<Expectation> ask_reference(const std::vector<Case>& lines) {
  const ScopedDevice scope(reference_device());
  std::vector<Expectation> expectations;
  for (const Case& line : lines) {
    for (const Trial& trial : draw_trials(line)) {
      const Tensors results = run(trial);
      expectations.push_back({trial, results, tolerances(trial, results)});
    }
  }
  return expectations;
}

/// As in inference: all inputs but the first are weights, which a back end prepares once.
Tensor with_steady_weights(const Trial& trial) {
  const auto function = compile([&](const Tensor& first) {
    Tensors inputs = trial.inputs;
    inputs[0] = first;
    return trial.line->function(inputs);
  });
  return function(trial.inputs[0]);
}

testing::AssertionResult is_met(const Expectation& expected) {
  const Trial& trial = expected.trial;
  const Tensors results = run(trial);
  for (std::size_t i = 0; i < results.size(); ++i) {
    auto result = matches(results[i], expected.results[i], expected.allowed[i]);
    if (result) continue;
    if (i == 0) return result << " in the value";
    return result << " in the gradient of input " << trial.varied[i - 1];
  }
  const Traits& traits = trial.line->traits;
  if (trial.dtype == DType::f32 && trial.inputs.size() > 1 && !traits.eager && !traits.random &&
      !is_gpu(default_device())) {
    auto result = matches(with_steady_weights(trial), expected.results[0], expected.allowed[0]);
    if (!result) return result << " with steady weights";
  }
  if (trial.varied.empty()) return testing::AssertionSuccess();
  // With no gradient to feed, the value may be fused differently.
  return matches(trial.line->function(trial.inputs), expected.results[0], expected.allowed[0])
         << " in the value alone";
}

/// A GPU compiles each kernel, so a family is shared out among tests that can run side by side.
constexpr std::size_t kParts = 4;

std::vector<Case> part_of(const std::vector<Case>& lines, std::size_t part) {
  std::vector<Case> taken;
  for (std::size_t i = part; i < lines.size(); i += kParts) taken.push_back(lines[i]);
  return taken;
}

using Parity = testing::TestWithParam<std::tuple<std::string, std::size_t>>;

TEST_P(Parity, ValuesAndGradientsMatchTheReference) {
  const auto& [family, part] = GetParam();
  std::vector<Case> lines = part_of(cases_in(family), part);
  if (!chosen_gpus().empty()) lines = for_a_gpu(lines);
  const std::vector<Expectation> expectations = ask_reference(lines);
  for (const Device& device : optimized_devices()) {
    const ScopedDevice scope(device);
    for (const Expectation& expected : expectations) {
      const Trial& trial = expected.trial;
      EXPECT_TRUE(is_met(expected))
          << trial.line->name << ", from " << trial.dtype << ", on " << device;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Parity,
                         testing::Combine(testing::ValuesIn(case_families()),
                                          testing::Range(std::size_t{0}, kParts)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + std::to_string(std::get<1>(test.param));
                         });

}  // namespace
}  // namespace weft::test
