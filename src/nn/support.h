#pragma once

// What the layers' constructors share.

#include <weft/variable.h>

#include <optional>
#include <string_view>

namespace weft::nn {

/// Fails if a size is negative.
Shape checked_shape(std::string_view layer, const Shape& shape);
double checked_dropout(std::string_view layer, double p);

/// Uniform within 1 / sqrt(fan).
Variable drawn_for_fan(std::string_view layer, const Shape& shape, std::int64_t fan);
std::optional<Variable> filled_if(bool wanted, std::string_view layer, const Shape& shape,
                                  double value);

inline Tensor value_if_any(const std::optional<Variable>& variable) {
  return variable ? variable->value() : Tensor();
}

}  // namespace weft::nn
