#pragma once

#include <weft/tensor.h>

namespace weft {

/// The entries of `axis` at integer `indices`, whose shape replaces that axis. Negative indices
/// count from the end; one out of range is an error when the result is computed.
Tensor take(const Tensor& x, const Tensor& indices, Axis axis = 0);

}  // namespace weft
