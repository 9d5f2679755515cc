#pragma once

#include <weft/module.h>
#include <weft/variable.h>

#include <cstdint>

namespace weft {

/// A stream of random numbers. Its state is a variable, so a compiled function draws fresh numbers
/// on each call, and it can be saved like a module.
struct Generator {
  explicit Generator(std::uint64_t seed);

  Variable state;
  WEFT_FIELDS(state)
};

/// Restarts the default generator, whose seed is 0 until then.
void manual_seed(std::uint64_t seed);

struct UniformOptions {
  double low = 0;
  double high = 1;
  DType dtype = DType::f32;
  /// The default generator if null.
  Generator* generator = nullptr;
};

/// Random numbers spread evenly from `low` to `high`. With the default bounds, 1 is never drawn.
Tensor uniform(const Shape& shape, const UniformOptions& options = {});

}  // namespace weft
