#pragma once

// The one table of operator cases, whose rows are in tests/cases/. It drives parity between
// devices, finite differences, the cross-check against PyTorch and the benchmark of operations.

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "support/inputs.h"

namespace weft::test {

using Function = std::function<Tensor(const Tensors& inputs)>;

/// What those who run a case must know about it.
struct Traits {
  bool differentiable = true;
  /// A kink follows a rounded value, so two devices may land on different sides of it.
  bool kinked = false;
  /// Only the distribution of the result can be compared with another library's.
  bool random = false;
  /// It reads its inputs while it is traced, so it cannot be compiled.
  bool eager = false;
  /// It differs from another case only in strides or length, which gradient rules do not see.
  bool layout_variant = false;
  /// How many times the function magnifies a rounding error.
  double condition = 1;
};

struct Case {
  /// The first word is the case's family, which becomes one test: usually the operation's name.
  std::string name;
  /// The same function as a Python expression in x0, x1 and so on. bench/expressions.py has the
  /// names that it may use.
  std::string torch;
  std::vector<Input> inputs;
  Function function;
  /// Each in turn is the dtype of the inputs that do not fix their own.
  std::vector<DType> dtypes = {DType::f32};
  Traits traits = {};
};

/// A case at a size worth timing, with one dtype.
struct Benchmark {
  Case line;
  /// Each input is to be every other element along the last axis of a larger tensor.
  bool strided = false;
};

std::vector<std::string> case_families();
/// The families in which some case has a gradient.
std::vector<std::string> differentiable_families();
/// The first of an operation's cases calls it on the inputs and does nothing else.
std::vector<Case> cases_in(const std::string& family);
std::vector<Benchmark> benchmarks();

using Positions = std::vector<std::size_t>;

/// Which of these inputs of a case get a gradient.
Positions varied_inputs(const Case& line, const Tensors& inputs);
/// The function's result, then the gradient of each varied input, given that of the result.
Tensors value_and_gradients(const Function& function, const Tensors& inputs,
                            const Positions& varied, const Tensor& cotangent);
/// The gradient of each floating input, in order, given the gradient of the function's result.
Tensors pull_back(const Function& function, const Tensors& inputs, const Tensor& cotangent);

}  // namespace weft::test
