#pragma once

// One draw of a case's inputs, and how far two correct results for it may lie apart.

#include <vector>

#include "support/cases.h"

namespace weft::test {

struct Trial {
  /// Must outlast the trial.
  const Case* line;
  DType dtype;
  Grain grain;
  Tensors inputs;
  /// The inputs whose gradients are compared. If there are any, there is a cotangent.
  Positions varied = {};
  Tensor cotangent = {};
};

Trial draw_trial(const Case& line, DType dtype, Grain grain);
/// A coarse trial in each of the case's dtypes, and a fine one in f32 and f64.
std::vector<Trial> draw_trials(const Case& line);

/// Each dtype costs a GPU another kernel to compile. So if WEFT_SAMPLE_DTYPES is set, each case
/// keeps its first dtype and a sixth of the others, taken in turn.
std::vector<Case> for_a_gpu(std::vector<Case> lines);

/// The value, then the gradients, computed on the default device.
Tensors run(const Trial& trial);

/// The absolute error allowed in each of a trial's results. It is 0 unless they are floating.
std::vector<double> tolerances(const Trial& trial, const Tensors& results);

}  // namespace weft::test
