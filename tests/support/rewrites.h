#pragma once

// For tests of rewrites, whose subject is a function of one f32 tensor.

#include <weft/compile.h>

#include <algorithm>
#include <functional>

#include "support/checks.h"

namespace weft::test {

using Rewritten = std::function<Tensor(const Tensor&)>;

/// Whether the function compiled for the CPU gives what the reference gives, up to rounding.
inline testing::AssertionResult keeps_its_result(const Rewritten& function, const Tensor& x) {
  const auto run_on = [&](const Device& device) {
    const ScopedDevice scope(device);
    const Tensor result = compile(function)(x);
    eval(result);
    return result;
  };
  const Tensor want = run_on(reference_device());
  const double scale = std::max(1.0, largest_magnitude(want.to_vector<double>()));
  return matches(run_on({"cpu"}), want, 8 * kFewRoundings * scale);
}

}  // namespace weft::test
