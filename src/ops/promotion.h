#pragma once

#include <weft/ops/elementwise.h>

namespace weft::ops {

/// The smallest dtype that takes both, by PyTorch's table.
DType promote_dtypes(DType a, DType b);
/// The dtype in which two operands meet. Within bools, integers or floats, a tensor with axes
/// outranks a 0-d one, which outranks a number.
DType common_dtype(const Operand& a, const Operand& b);

/// The operand's dtype if it stood alone.
DType dtype_alone(const Operand& x);

/// The operand as a tensor of this dtype.
Tensor to_tensor(const Operand& operand, DType dtype);

}  // namespace weft::ops
