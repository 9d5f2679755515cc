#pragma once

// Operands broadcast as in NumPy and promote as in PyTorch.

#include <weft/tensor.h>
#include <weft/variable.h>

#include <optional>

namespace weft {

/// A tensor, a variable or a C++ number. A number takes the dtype of the tensor beside it.
struct Operand {
  Operand(Tensor value) : tensor(std::move(value)) {}
  Operand(const Variable& variable) : tensor(variable.value()) {}
  template <Number T>
  Operand(T value) : number(value) {}

  Tensor tensor;
  std::optional<Scalar> number;
};

/// Converts. Float to integer truncates, saturates and turns NaN into 0; to bool is "not zero".
Tensor cast(const Tensor& x, DType dtype);

/// -x.
Tensor operator-(const Tensor& x);
/// |x|.
Tensor abs(const Tensor& x);
/// x * x.
Tensor square(const Tensor& x);
/// The square root.
Tensor sqrt(const Tensor& x);
/// e to the power x.
Tensor exp(const Tensor& x);
/// The natural logarithm.
Tensor log(const Tensor& x);
/// max(x, 0), with gradient 0 at 0.
Tensor relu(const Tensor& x);

/// Arithmetic. Integers wrap, and `/` is true division.
Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
/// The larger of each pair; NaN if either is.
Tensor maximum(const Operand& a, const Operand& b);
/// The smaller of each pair; NaN if either is.
Tensor minimum(const Operand& a, const Operand& b);

/// Comparisons, which give bool tensors.
Tensor operator==(const Operand& a, const Operand& b);
Tensor operator!=(const Operand& a, const Operand& b);
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);

/// a where the bool condition holds, and b elsewhere.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

}  // namespace weft
