#pragma once

#include <fmt/core.h>
#include <weft/ops/elementwise.h>
#include <weft/variable.h>

#include <algorithm>
#include <limits>
#include <string_view>

namespace weft::optim {

/// Refuses a value that is negative, NaN or not below the limit.
void check_setting(std::string_view optimizer, std::string_view name, double value,
                   double limit = std::numeric_limits<double>::infinity());

/// Updates and optimizer state are at least f32: in f16, Adam's eps and small squares would be 0.
inline DType widened(DType dtype) { return std::max(dtype, DType::f32); }
inline Tensor widened(const Tensor& x) { return cast(x, widened(x.dtype())); }

/// The first value of a state for this variable, on the same device.
Tensor filled_like(const Variable& variable, double value);

/// A state's name within a checkpoint. Its number tells apart variables of one name, or of none.
inline std::string state_name(std::string_view kind, std::size_t number, std::string_view name) {
  return fmt::format("{}.{}{}{}", kind, number, name.empty() ? "" : ".", name);
}

}  // namespace weft::optim
