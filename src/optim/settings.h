#pragma once

#include <weft/ops/elementwise.h>

#include <algorithm>
#include <limits>
#include <string_view>

namespace weft::optim {

/// Refuses a value that is negative, NaN or not below the limit.
void check_setting(std::string_view optimizer, std::string_view name, double value,
                   double limit = std::numeric_limits<double>::infinity());

/// Updates and optimizer state are at least f32: in f16, Adam's eps and small squares would be 0.
inline Tensor widened(const Tensor& x) { return cast(x, std::max(x.dtype(), DType::f32)); }

}  // namespace weft::optim
