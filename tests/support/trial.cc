#include "support/trial.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace weft::test {
namespace {

/// Sums of products of coarse values are exact in f32, and f64 is too fine to miss a kink.
bool devices_meet_same_kinks(DType dtype, Grain grain) {
  return dtype == DType::f64 || (dtype == DType::f32 && grain == Grain::coarse);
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
      return std::numeric_limits<float>::epsilon();
  }
}

/// Errors are measured against the largest finite element, as they are for matrices.
double scale_of(const Tensor& x) {
  double scale = 0;
  for (const double value : x.to_vector<double>()) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  return scale;
}

/// The error model. A result is rounded to its own dtype a few times, and each time by at most half
/// an epsilon of its scale. Before that it is accumulated in f32 or better, where elementary
/// functions on two devices differ by 8 epsilons, and a sum adds the random walk of its terms'
/// roundings. A sum that cancels keeps the error of its terms, however small it is itself.
struct ErrorModel {
  double roundings;
  double terms;
  double term_size;

  double allowed_in(const Tensor& result) const {
    if (!is_floating(result.dtype())) return 0;
    const double scale = scale_of(result);
    const double stored = epsilon_of(result.dtype());
    const double accumulated = std::min(stored, epsilon_of(DType::f32));
    return (roundings * stored / 2 * scale) +
           ((8 + std::sqrt(terms)) * accumulated * std::max(scale, term_size));
  }
};

}  // namespace

Trial draw_trial(const Case& line, DType dtype, Grain grain) {
  Dice dice(1);
  Trial trial{&line, dtype, grain, draw(line.inputs, dtype, grain, dice)};
  const Positions varied = varied_inputs(line, trial.inputs);
  if (varied.empty() || (line.traits.kinked && !devices_meet_same_kinks(dtype, grain)))
    return trial;
  const TensorType result = line.function(trial.inputs).type();
  trial.varied = varied;
  trial.cotangent = draw(Input{result.shape.sizes()}, result.dtype, grain, dice);
  return trial;
}

std::vector<Trial> draw_trials(const Case& line) {
  std::vector<Trial> trials;
  for (const DType dtype : line.dtypes) {
    trials.push_back(draw_trial(line, dtype, Grain::coarse));
    // Coarse values would not notice a kernel that drops bits of the mantissa.
    if (dtype >= DType::f32) trials.push_back(draw_trial(line, dtype, Grain::fine));
  }
  return trials;
}

std::vector<Case> for_a_gpu(std::vector<Case> lines) {
  if (std::getenv("WEFT_SAMPLE_DTYPES") == nullptr) return lines;
  for (Case& line : lines) {
    std::size_t turn = line.name.size();
    std::erase_if(line.dtypes, [&, first = line.dtypes[0]](DType dtype) {
      return dtype != first && ++turn % 6 != 0;
    });
  }
  return lines;
}

Tensors run(const Trial& trial) {
  const Function& function = trial.line->function;
  Tensors results = trial.varied.empty() ? Tensors{function(trial.inputs)}
                                         : value_and_gradients(function, trial.inputs, trial.varied,
                                                               trial.cotangent);
  eval(results);
  return results;
}

std::vector<double> tolerances(const Trial& trial, const Tensors& results) {
  // No sum has more terms than the largest tensor has elements. Inputs are about 1 in size.
  const auto outputs = static_cast<double>(results[0].numel());
  double terms = std::max(outputs, 1.0);
  for (const Tensor& x : trial.inputs) terms = std::max(terms, static_cast<double>(x.numel()));
  const ErrorModel value{.roundings = 4, .terms = terms, .term_size = 1};
  // The chain rule takes more steps, and a mean shares each cotangent out among its terms.
  const ErrorModel gradient{.roundings = 8, .terms = terms, .term_size = outputs / terms};

  std::vector<double> allowed;
  for (const Tensor& result : results) {
    const ErrorModel& model = allowed.empty() ? value : gradient;
    allowed.push_back(trial.line->traits.condition * model.allowed_in(result));
  }
  return allowed;
}

}  // namespace weft::test
