#pragma once

#include <optional>

#include "plan/kernel.h"

namespace weft::plan {

enum class Curve : std::uint8_t { none, gelu, silu, hardswish, leaky_relu };

/// One number for a whole kernel: the element of one of its inputs, or else a literal.
struct Uniform {
  std::optional<int> input = std::nullopt;
  DType dtype = DType::f32;
  ElementBits bits = 0;
};

/// round(x / divisor) + zero, cast to 8 bits, and perhaps then moved by an i16 for the next
/// product.
struct Requantizing {
  std::optional<Uniform> divisor;
  Uniform zero, subtrahend;
  bool is_signed = false;
};

/// The usual steps after a product, in this order, for back ends that have no others. Each operand
/// is the number of one of the kernel's inputs.
struct Epilogue {
  // Only a product that sums integers has these three, and the last of all.

  /// An i32 for each column.
  std::optional<int> integer_bias;
  bool converts_to_f32 = false;
  /// For each column, or one for all.
  std::optional<int> scale;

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

  std::optional<Requantizing> requantizing;
};

/// None if the kernel's program or layouts say anything else.
std::optional<Epilogue> match_epilogue(const Kernel& kernel);

}  // namespace weft::plan
