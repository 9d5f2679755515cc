#pragma once

#include <weft/ops/elementwise.h>

namespace weft::ops {

/// The smallest dtype that takes both, by PyTorch's table.
DType promote_dtypes(DType a, DType b);
/// The dtype in which two operands meet. Within bools, integers or floats, a tensor with axes
/// outranks a 0-d one, which outranks a number.
DType common_dtype(const Operand& a, const Operand& b);

/// Whether x is a compiled function's number argument, which promotes as a C++ number does.
bool is_number_argument(const Tensor& x);
Tensor as_number_argument(const Tensor& passed);
inline bool is_number(const Operand& x) { return x.number || is_number_argument(x.tensor); }

/// The operand's dtype if it stood alone.
DType dtype_alone(const Operand& x);

/// The operand as a tensor of this dtype.
Tensor to_tensor(const Operand& operand, DType dtype);

}  // namespace weft::ops
