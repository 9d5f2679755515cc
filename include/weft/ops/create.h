#pragma once

#include <weft/tensor.h>

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace weft {

/// A copy of row-major elements of any dtype. The size must match the shape.
Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype);

namespace detail {
Tensor adopt(std::shared_ptr<void> owner, std::span<std::byte> bytes, const TensorType& type);
std::size_t checked_numel(const Shape& shape);
}  // namespace detail

/// A copy of the row-major elements at `values`.
template <Number T>
Tensor tensor(const T* values, const Shape& shape) {
  return from_bytes(std::as_bytes(std::span(values, detail::checked_numel(shape))), shape,
                    dtype_of<T>);
}

/// The row-major elements of a vector, 1-D by default. A moved vector is not copied.
template <Number T>
Tensor tensor(std::vector<T> values, const Shape& shape) {
  if constexpr (std::same_as<T, bool>) {
    const std::vector<unsigned char> flags(values.begin(), values.end());
    return from_bytes(std::as_bytes(std::span(flags)), shape, DType::boolean);
  } else {
    auto owner = std::make_shared<std::vector<T>>(std::move(values));
    const auto bytes = std::as_writable_bytes(std::span(*owner));
    return detail::adopt(std::move(owner), bytes, {dtype_of<T>, shape});
  }
}
template <Number T>
Tensor tensor(std::vector<T> values) {
  const Shape shape{values.size()};
  return tensor(std::move(values), shape);
}

/// The listed elements, 1-D by default, in the dtype of their C++ type: `tensor({1.f, 2.f})`.
template <Number T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape) {
  return tensor(std::vector<T>(values), shape);
}
template <Number T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(std::vector<T>(values));
}

/// One value everywhere. The default dtype is f32, i64 or bool, by the kind of value.
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = {});
/// Zeros.
Tensor zeros(const Shape& shape, DType dtype = DType::f32);
/// Ones.
Tensor ones(const Shape& shape, DType dtype = DType::f32);
/// Zeros of x's shape and dtype.
Tensor zeros_like(const Tensor& x);
/// Ones of x's shape and dtype.
Tensor ones_like(const Tensor& x);
/// 0, 1, ..., count - 1.
Tensor arange(Dim count, DType dtype = DType::i64);

}  // namespace weft
