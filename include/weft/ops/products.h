#pragma once

#include <weft/tensor.h>

namespace weft {

/// The matrix product. Leading axes broadcast, and 1-D operands follow NumPy's rules.
Tensor matmul(const Tensor& a, const Tensor& b);
/// x [..., in] times the transpose of weight [out, in], plus bias [out] if there is one.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace weft
