#pragma once

#include <weft/ops/elementwise.h>

#include <string_view>

namespace weft::ops {

/// The smallest dtype that takes both, by PyTorch's table.
DType promote_dtypes(std::string_view op, DType a, DType b);
/// The dtype in which two operands meet. Within bools, integers or floats, a tensor with axes
/// outranks a 0-d one, which outranks a number.
DType common_dtype(std::string_view op, const Operand& a, const Operand& b);

/// The operand as a tensor of this dtype.
Tensor to_tensor(std::string_view op, const Operand& operand, DType dtype);

}  // namespace weft::ops
