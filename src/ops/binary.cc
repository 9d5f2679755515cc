#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {
namespace {

using ir::Binary;

Tensor emit_broadcast(ir::Primitive op, std::vector<Tensor> inputs) {
  Shape shape = inputs[0].shape();
  for (const Tensor& x : inputs) {
    if (x.shape() != shape) shape = broadcast_shapes("broadcast", shape, x.shape());
  }
  for (Tensor& x : inputs) x = broadcast_to(x, shape);
  return ir::emit(std::move(op), std::move(inputs));
}

Tensor binary_in(DType dtype, Binary::Kind kind, const Operand& a, const Operand& b) {
  const auto computed_in = [&](DType chosen) {
    return emit_broadcast(Binary{kind}, {ops::to_tensor(a, chosen), ops::to_tensor(b, chosen)});
  };
  const int numbers = int{ops::is_number(a)} + int{ops::is_number(b)};
  // Arithmetic on a number argument alone, such as 1 - beta, keeps its digits as C++ would.
  if (numbers == 2 && dtype == DType::f32 && !(a.number && b.number))
    return Binary{kind}.compares() ? computed_in(DType::f64)
                                   : ops::as_number_argument(computed_in(DType::f64));
  // A factor may be out of a 16-bit float's range where the result is not.
  const DType wide = ops::accumulation_dtype(dtype);
  if (numbers == 1 && wide != dtype && (kind == Binary::mul || kind == Binary::div)) {
    const auto widen = [&](const Operand& x) {
      return ops::is_number(x) ? ops::to_tensor(x, wide) : cast(cast(x.tensor, dtype), wide);
    };
    return cast(emit_broadcast(Binary{kind}, {widen(a), widen(b)}), dtype);
  }
  return computed_in(dtype);
}

void check_dtype(Binary::Kind kind, DType dtype) {
  const bool on_bits = kind >= Binary::bitwise_and && kind <= Binary::shift_right;
  const bool takes_bool = kind != Binary::sub && (kind < Binary::div || kind > Binary::atan2) &&
                          kind != Binary::shift_left && kind != Binary::shift_right;
  if (is_floating(dtype) ? on_bits : dtype == DType::boolean && !takes_bool)
    fail("binary", "does not take {} operands", dtype);
}

Tensor as_real(Binary::Kind kind, const Operand& a, const Operand& b) {
  const Blame op(Binary{kind}.name());
  const DType dtype = ops::common_dtype(a, b);
  return binary_in(is_floating(dtype) ? dtype : DType::f32, kind, a, b);
}

Tensor on_truths(Binary::Kind kind, const Operand& a, const Operand& b) {
  const auto truth = [](const Operand& x) {
    return x.number ? Operand(ops::to_double(*x.number) != 0) : x;
  };
  return binary_in(DType::boolean, kind, truth(a), truth(b));
}

/// Truncating division, and what it takes to make it round down.
struct Division {
  Division(const Operand& dividend, const Operand& divisor)
      : dtype(ops::common_dtype(dividend, divisor)),
        a(ops::widened(ops::to_tensor(dividend, dtype))),
        b(ops::widened(ops::to_tensor(divisor, dtype))),
        rest(fmod(a, b)),
        went_up((rest != 0) & ((rest < 0) ^ (b < 0))) {}

  DType dtype;
  Tensor a, b, rest, went_up;
};

/// x to a small power, without the general function's cost. None for other powers.
std::optional<Tensor> small_power(const Tensor& x, double power) {
  if (power == 1) return x;
  if (power == 2) return x * x;
  if (power != 3 && power != 4 &&
      !(is_floating(x.dtype()) && (power == 0.5 || power == -0.5 || power == -1)))
    return std::nullopt;
  const Tensor v = ops::widened(x);
  if (power == 4) return cast(square(square(v)), x.dtype());
  return cast(power == 3     ? v * v * v
              : power == 0.5 ? sqrt(v)
              : power == -1  ? 1 / v
                             : rsqrt(v),
              x.dtype());
}

Tensor expand_clamp(const ir::Fused& /*op*/, ops::Inputs in) {
  return minimum(maximum(in[0], in[1]), in[2]);
}

}  // namespace

Tensor ops::binary(Binary::Kind kind, const Operand& a, const Operand& b) {
  const Blame op(Binary{kind}.name());
  const DType dtype = common_dtype(a, b);
  check_dtype(kind, dtype);
  return binary_in(dtype, dtype == DType::boolean && kind == Binary::add ? Binary::maximum : kind,
                   a, b);
}

Tensor operator/(const Operand& a, const Operand& b) { return as_real(Binary::div, a, b); }
Tensor atan2(const Operand& a, const Operand& b) { return as_real(Binary::atan2, a, b); }
Tensor operator+(const Operand& a, const Operand& b) { return ops::binary(Binary::add, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return ops::binary(Binary::sub, a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return ops::binary(Binary::mul, a, b); }
Tensor fmod(const Operand& a, const Operand& b) { return ops::binary(Binary::fmod, a, b); }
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
Tensor bitwise_and(const Operand& a, const Operand& b) {
  return ops::binary(Binary::bitwise_and, a, b);
}
Tensor bitwise_or(const Operand& a, const Operand& b) {
  return ops::binary(Binary::bitwise_or, a, b);
}
Tensor bitwise_xor(const Operand& a, const Operand& b) {
  return ops::binary(Binary::bitwise_xor, a, b);
}
Tensor shift_left(const Operand& a, const Operand& b) {
  return ops::binary(Binary::shift_left, a, b);
}
Tensor shift_right(const Operand& a, const Operand& b) {
  return ops::binary(Binary::shift_right, a, b);
}

Tensor operator>(const Operand& a, const Operand& b) {
  const Blame op("greater");
  return b < a;
}

Tensor operator>=(const Operand& a, const Operand& b) {
  const Blame op("greater_equal");
  return b <= a;
}

Tensor logical_and(const Operand& a, const Operand& b) {
  const Blame op("logical_and");
  return on_truths(Binary::bitwise_and, a, b);
}

Tensor logical_or(const Operand& a, const Operand& b) {
  const Blame op("logical_or");
  return on_truths(Binary::bitwise_or, a, b);
}

Tensor logical_xor(const Operand& a, const Operand& b) {
  const Blame op("logical_xor");
  return on_truths(Binary::bitwise_xor, a, b);
}

Tensor trunc_divide(const Operand& a, const Operand& b) {
  const Blame op("trunc_divide");
  const Tensor quotient = ops::binary(Binary::div, a, b);
  return trunc(quotient);
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  const Blame op("floor_divide");
  const Division d(a, b);
  const Tensor step_down = cast(d.went_up, d.a.dtype());
  if (!is_floating(d.dtype)) return trunc_divide(d.a, d.b) - step_down;
  // Flooring a / b would be wrong where that quotient rounds up to a whole number.
  return cast(round(where(d.b == 0, d.a, d.a - d.rest) / d.b - step_down), d.dtype);
}

Tensor remainder(const Operand& a, const Operand& b) {
  const Blame op("remainder");
  const Division d(a, b);
  return cast(where(d.went_up, d.rest + d.b, d.rest), d.dtype);
}

Tensor pow(const Operand& a, const Operand& b) {
  const Blame op("pow");
  const DType dtype = ops::common_dtype(a, b);
  check_dtype(Binary::pow, dtype);
  if (b.number) {
    if (auto power = small_power(ops::to_tensor(a, dtype), ops::to_double(*b.number)))
      return *power;
  }
  return ops::binary(Binary::pow, a, b);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const Blame op("where");
  if (condition.dtype() != DType::boolean)
    op.fail("the condition must be bool, but is {}", condition.type());
  const DType dtype = ops::common_dtype(a, b);
  return emit_broadcast(ir::Select{},
                        {condition, ops::to_tensor(a, dtype), ops::to_tensor(b, dtype)});
}

Tensor clamp(const Tensor& x, const std::optional<Operand>& low,
             const std::optional<Operand>& high) {
  const Blame op("clamp");
  if (!low && !high) op.fail("needs a low or a high bound for {}", x.type());
  const DType dtype = ops::promote_dtypes(ops::common_dtype(x, low.value_or(x)),
                                          ops::common_dtype(x, high.value_or(x)));
  // What a reduction gives over nothing is an end of the dtype's range.
  const auto bound = [&](const std::optional<Operand>& given, ir::Reduce::Kind end) {
    return given ? ops::to_tensor(*given, dtype)
                 : ir::emit(ir::Constant{dtype, ir::Reduce{end, {}}.identity(dtype), true});
  };
  const Tensor least = bound(low, ir::Reduce::amax), most = bound(high, ir::Reduce::amin);
  const Shape shape =
      broadcast_shapes("clamp", broadcast_shapes("clamp", x.shape(), least.shape()), most.shape());
  return ir::emit(ir::Fused{ir::Fused::clamp, expand_clamp, shape},
                  {broadcast_to(cast(x, dtype), shape), least, most});
}

Tensor scaled_add(const Tensor& y, const Tensor& x, const Operand& alpha) {
  const Blame op("scaled_add");
  DType dtype = ops::common_dtype(y, x);
  if (!is_floating(dtype) && is_floating(ops::dtype_alone(alpha))) dtype = DType::f32;
  const auto wide = [&](const Operand& v) {
    return ops::to_tensor(v, ops::accumulation_dtype(dtype));
  };
  return cast(wide(y) + wide(x) * wide(alpha), dtype);
}

}  // namespace weft
