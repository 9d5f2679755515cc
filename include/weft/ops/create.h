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
Tensor stack_listed(const std::vector<Tensor>& rows);

template <class List, class Convert>
Tensor stack_listed(const List& list, const Convert& convert) {
  std::vector<Tensor> rows;
  for (const auto& row : list) rows.push_back(convert(row));
  return stack_listed(rows);
}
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

/// Nested lists, whose rows must have one length: `tensor({{1, 2}, {3, 4}})`.
template <Number T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows) {
  return detail::stack_listed(rows, [](auto row) { return tensor(row); });
}
template <Number T>
Tensor tensor(std::initializer_list<std::initializer_list<std::initializer_list<T>>> matrices) {
  return detail::stack_listed(matrices, [](auto matrix) { return tensor(matrix); });
}

/// A copy of the caller's memory.
Tensor tensor(const MemoryView& view);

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
/// One value in x's shape and dtype.
Tensor full_like(const Tensor& x, Scalar value);

namespace detail {
Tensor count_up_to(const Dim& count, DType dtype);
}  // namespace detail

/// 0, 1, ..., count - 1, for a count that may be a named size.
template <std::same_as<Dim> Count>
Tensor arange(const Count& count, DType dtype = DType::i64) {
  return detail::count_up_to(count, dtype);
}
/// 0, 1, ... up to but not including `stop`: i64 for an integer, else f32.
Tensor arange(Scalar stop, std::optional<DType> dtype = {});
/// From `start` by `step`, up to but not including `stop`; empty if the step leads away.
Tensor arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<DType> dtype = {});
/// `count` evenly spaced values from `start` to `stop`, both included.
Tensor linspace(double start, double stop, std::int64_t count, DType dtype = DType::f32);
/// Ones on the diagonal and zeros elsewhere; square by default.
Tensor eye(Dim rows, std::optional<Dim> columns = {}, DType dtype = DType::f32);
/// Integer labels as rows of `classes` zeros with a 1 at the label, which must be in range.
Tensor one_hot(const Tensor& labels, Dim classes, DType dtype = DType::i64);

}  // namespace weft
