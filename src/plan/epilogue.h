#pragma once

#include <optional>

#include "plan/kernel.h"

namespace weft::plan {

enum class Curve : std::uint8_t { none, gelu, silu, hardswish, leaky_relu };

/// The usual steps after a product, in this order, for back ends that have no others. Each operand
/// is the number of one of the kernel's inputs.
struct Epilogue {
  /// The same for every row.
  std::optional<int> bias;
  /// This and the gate are laid out as the output is.
  std::optional<int> addend;
  bool relu = false;
  /// An upper bound, as in relu6.
  std::optional<float> ceiling;
  /// Another activation, which leaves out relu, the ceiling and the gate.
  Curve curve = Curve::none;
  /// leaky_relu's.
  float slope = 0;
  /// The result is 0 wherever this is at most 0, as in relu's gradient.
  std::optional<int> gate;
};

/// None if the kernel's program or layouts say anything else.
std::optional<Epilogue> match_epilogue(const Kernel& kernel);

}  // namespace weft::plan
