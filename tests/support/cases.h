#pragma once

// The one table of operator cases. It drives parity between devices and finite-difference checks,
// and does not depend on the test framework, so that a benchmark can use it too.

#include <functional>
#include <string>
#include <vector>

#include "support/inputs.h"

namespace weft::test {

using Function = std::function<Tensor(const Tensors& inputs)>;

struct Case {
  /// The first word is the case's family, which becomes one test.
  std::string name;
  std::vector<Input> inputs;
  Function function;
  /// Each in turn is the dtype of the inputs that do not fix their own.
  std::vector<DType> dtypes = {DType::f32};
};

const std::vector<Case>& all_cases();
std::vector<std::string> case_families();
std::vector<Case> cases_in(const std::string& family);

/// The gradient of each floating input, in order, given the gradient of the function's result.
Tensors pull_back(const Function& function, const Tensors& inputs, const Tensor& cotangent);

}  // namespace weft::test
