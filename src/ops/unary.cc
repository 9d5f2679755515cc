#include <limits>

#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {
namespace {

using ir::Unary;

Tensor real(Unary::Kind kind, const Tensor& x) {
  const Blame op(Unary{kind}.name());
  return ops::unary(kind, ops::to_floating(x));
}

Tensor to_whole(Unary::Kind kind, const Tensor& x) {
  const Blame op(Unary{kind}.name());
  return is_integer(x.dtype()) ? x : ops::unary(kind, x);
}

}  // namespace

Tensor ops::unary(Unary::Kind kind, const Tensor& x) {
  const Blame op(Unary{kind}.name());
  refuse_bool(x);
  if (is_number_argument(x) && x.dtype() == DType::f32)
    return as_number_argument(ir::emit(Unary{kind}, {cast(x, DType::f64)}));
  return ir::emit(Unary{kind}, {x});
}

Tensor cast(const Tensor& x, DType dtype) {
  const Blame op("cast");
  const auto* earlier = ir::made_by<ir::Cast>(x);
  if (earlier != nullptr && earlier->of_number)
    return ir::emit(ir::Cast{dtype}, {ir::operand(x, 0)});
  return x.dtype() == dtype ? x : ir::emit(ir::Cast{dtype}, {x});
}

Tensor operator-(const Tensor& x) { return ops::unary(Unary::neg, x); }
Tensor abs(const Tensor& x) { return ops::unary(Unary::abs, x); }

Tensor sqrt(const Tensor& x) { return real(Unary::sqrt, x); }
Tensor exp(const Tensor& x) { return real(Unary::exp, x); }
Tensor expm1(const Tensor& x) { return real(Unary::expm1, x); }
Tensor log(const Tensor& x) { return real(Unary::log, x); }
Tensor log1p(const Tensor& x) { return real(Unary::log1p, x); }
Tensor log2(const Tensor& x) { return real(Unary::log2, x); }
Tensor log10(const Tensor& x) { return real(Unary::log10, x); }
Tensor sin(const Tensor& x) { return real(Unary::sin, x); }
Tensor cos(const Tensor& x) { return real(Unary::cos, x); }
Tensor tan(const Tensor& x) { return real(Unary::tan, x); }
Tensor asin(const Tensor& x) { return real(Unary::asin, x); }
Tensor acos(const Tensor& x) { return real(Unary::acos, x); }
Tensor atan(const Tensor& x) { return real(Unary::atan, x); }
Tensor sinh(const Tensor& x) { return real(Unary::sinh, x); }
Tensor cosh(const Tensor& x) { return real(Unary::cosh, x); }
Tensor tanh(const Tensor& x) { return real(Unary::tanh, x); }
Tensor asinh(const Tensor& x) { return real(Unary::asinh, x); }
Tensor acosh(const Tensor& x) { return real(Unary::acosh, x); }
Tensor atanh(const Tensor& x) { return real(Unary::atanh, x); }
Tensor erf(const Tensor& x) { return real(Unary::erf, x); }
Tensor sigmoid(const Tensor& x) { return real(Unary::sigmoid, x); }

Tensor floor(const Tensor& x) { return to_whole(Unary::floor, x); }
Tensor ceil(const Tensor& x) { return to_whole(Unary::ceil, x); }
Tensor round(const Tensor& x) { return to_whole(Unary::round, x); }
Tensor trunc(const Tensor& x) { return to_whole(Unary::trunc, x); }

Tensor sign(const Tensor& x) {
  const Blame op("sign");
  if (x.dtype() == DType::boolean) return x;
  return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
}

Tensor square(const Tensor& x) {
  const Blame op("square");
  return x * x;
}

Tensor rsqrt(const Tensor& x) {
  const Blame op("rsqrt");
  return ops::rounded_once(x, [](const Tensor& v) { return 1 / sqrt(v); });
}

Tensor reciprocal(const Tensor& x) {
  const Blame op("reciprocal");
  return 1 / x;
}

Tensor isnan(const Tensor& x) {
  const Blame op("isnan");
  return x != x;
}

Tensor isinf(const Tensor& x) {
  const Blame op("isinf");
  if (!is_floating(x.dtype())) return zeros(x.shape(), DType::boolean);
  return abs(x) == std::numeric_limits<double>::infinity();
}

Tensor logical_not(const Tensor& x) {
  const Blame op("logical_not");
  return x == zeros_like(x);
}

Tensor bitwise_not(const Tensor& x) {
  const Blame op("bitwise_not");
  return bitwise_xor(x, ops::literal(-1, x.dtype()));
}

}  // namespace weft
