#include <weft/ops/create.h>

#include <algorithm>

#include "core/axes.h"
#include "core/error.h"
#include "ir/named_sizes.h"
#include "ops/support.h"

namespace weft {
namespace {

void check_size(const TensorType& type, std::size_t bytes) {
  const std::size_t wanted = detail::checked_numel(type.shape);
  const std::size_t each = size_of(type.dtype);
  if (bytes == wanted * each) return;
  fail("tensor", "{} takes {} elements ({} bytes), but got {} ({} bytes)", type, wanted,
       wanted * each, bytes / each, bytes);
}

Tensor filled(std::string_view op, const Shape& shape, const Tensor& scalar) {
  check_shape(op, shape);
  return broadcast_to(scalar, shape);
}

}  // namespace

std::size_t detail::checked_numel(const Shape& shape) {
  check_shape("tensor", shape);
  return static_cast<std::size_t>(shape.numel().value());
}

Tensor detail::adopt(std::shared_ptr<void> owner, std::span<std::byte> bytes,
                     const TensorType& type) {
  if (bytes.empty()) return from_bytes(bytes, type.shape, type.dtype);
  check_size(type, bytes.size());
  return ir::data_tensor(type, Buffer(std::move(owner), bytes.data()));
}

Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype) {
  const TensorType type{dtype, shape};
  check_size(type, bytes.size());
  Buffer buffer = allocate_buffer(bytes.size());
  if (dtype == DType::boolean) {
    // Any byte but 0 and 1 would be an invalid C++ bool.
    convert_elements(bytes.data(), DType::u8, buffer.get(), dtype, std::ssize(bytes));
  } else {
    std::ranges::copy(bytes, buffer.get());
  }
  return ir::data_tensor(type, std::move(buffer));
}

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype) {
  const DType chosen = dtype.value_or(ops::default_dtype(value.dtype()));
  return filled("full", shape, ops::number("full", value, chosen));
}

Tensor zeros(const Shape& shape, DType dtype) {
  return filled("zeros", shape, ops::literal(0, dtype));
}
Tensor ones(const Shape& shape, DType dtype) {
  return filled("ones", shape, ops::literal(1, dtype));
}
Tensor zeros_like(const Tensor& x) { return zeros(x.shape(), x.dtype()); }
Tensor ones_like(const Tensor& x) { return ones(x.shape(), x.dtype()); }

Tensor arange(Dim count, DType dtype) {
  return cast(ir::emit(ir::Iota{{count.factor() < 0 ? Dim(0) : count}}), dtype);
}

Tensor ops::literal(Scalar value, DType dtype) {
  return ir::emit(ir::Constant{dtype, encode(value, dtype), true});
}

Tensor ops::number(std::string_view op, Scalar value, DType dtype) {
  if (is_integer(value.dtype())) check_fits(op, value, dtype);
  return ir::emit(ir::Constant{dtype, encode(value, dtype), false});
}

Tensor ops::count_of(const Shape& shape, DType dtype) {
  return ir::emit(ir::size_as_number(shape, dtype));
}

Tensor ops::positions_along(const Shape& shape, int axis, DType dtype) {
  Shape column = std::vector<Dim>(shape.rank(), 1);
  column[axis] = shape[axis];
  return reshape(arange(shape[axis], dtype), column);
}

}  // namespace weft
