#include <weft/ops/elementwise.h>

#include "core/axes.h"
#include "core/error.h"
#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {
namespace {

using ir::Binary;
using ir::Unary;

Tensor unary(Unary::Kind kind, const Tensor& x) {
  const Unary op{kind};
  if (x.dtype() == DType::boolean) fail(op.name(), "does not take {}", x.type());
  return ir::emit(op, {x});
}

}  // namespace

Tensor ops::binary(Binary::Kind kind, const Operand& a, const Operand& b) {
  const char* name = Binary{kind}.name();
  DType dtype = common_dtype(name, a, b);
  if (kind == Binary::div && !is_floating(dtype)) dtype = DType::f32;
  if (dtype == DType::boolean) {
    if (kind == Binary::sub) fail(name, "does not take two bool operands; use != or cast them");
    if (kind == Binary::add) kind = Binary::maximum;
  }
  const Tensor x = to_tensor(name, a, dtype);
  const Tensor y = to_tensor(name, b, dtype);
  const Shape shape = broadcast_shapes(name, x.shape(), y.shape());
  return ir::emit(Binary{kind}, {broadcast_to(x, shape), broadcast_to(y, shape)});
}

Tensor cast(const Tensor& x, DType dtype) {
  const auto* earlier = ir::made_by<ir::Cast>(x);
  if (earlier != nullptr && earlier->of_number)
    return ir::emit(ir::Cast{dtype}, {ir::operand(x, 0)});
  return x.dtype() == dtype ? x : ir::emit(ir::Cast{dtype}, {x});
}

Tensor operator-(const Tensor& x) { return unary(Unary::neg, x); }
Tensor abs(const Tensor& x) { return unary(Unary::abs, x); }
Tensor square(const Tensor& x) { return x * x; }
Tensor sqrt(const Tensor& x) { return unary(Unary::sqrt, ops::to_floating(x)); }
Tensor exp(const Tensor& x) { return unary(Unary::exp, ops::to_floating(x)); }
Tensor log(const Tensor& x) { return unary(Unary::log, ops::to_floating(x)); }
Tensor relu(const Tensor& x) { return unary(Unary::relu, x); }

Tensor operator+(const Operand& a, const Operand& b) { return ops::binary(Binary::add, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return ops::binary(Binary::sub, a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return ops::binary(Binary::mul, a, b); }
Tensor operator/(const Operand& a, const Operand& b) { return ops::binary(Binary::div, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return ops::binary(Binary::maximum, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return ops::binary(Binary::minimum, a, b); }

Tensor operator==(const Operand& a, const Operand& b) { return ops::binary(Binary::equal, a, b); }
Tensor operator!=(const Operand& a, const Operand& b) {
  return ops::binary(Binary::not_equal, a, b);
}
Tensor operator<(const Operand& a, const Operand& b) { return ops::binary(Binary::less, a, b); }
Tensor operator<=(const Operand& a, const Operand& b) {
  return ops::binary(Binary::less_equal, a, b);
}
Tensor operator>(const Operand& a, const Operand& b) { return b < a; }
Tensor operator>=(const Operand& a, const Operand& b) { return b <= a; }

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  if (condition.dtype() != DType::boolean) {
    fail("where", "the condition must be bool, but is {}", condition.type());
  }
  const DType dtype = ops::common_dtype("where", a, b);
  const Tensor x = ops::to_tensor("where", a, dtype);
  const Tensor y = ops::to_tensor("where", b, dtype);
  const Shape shape =
      broadcast_shapes("where", condition.shape(), broadcast_shapes("where", x.shape(), y.shape()));
  return ir::emit(ir::Select{},
                  {broadcast_to(condition, shape), broadcast_to(x, shape), broadcast_to(y, shape)});
}

}  // namespace weft
