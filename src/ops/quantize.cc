#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {

Tensor quantize(const Tensor& x, const Operand& scale, const Operand& zero_point,
                const QuantizeOptions& options) {
  const Blame op("quantize");
  if (options.dtype != DType::u8 && options.dtype != DType::i8)
    op.fail("gives u8 or i8, not {}", options.dtype);
  if (zero_point.number && is_integer(zero_point.number->dtype()))
    check_fits("quantize", *zero_point.number, options.dtype);
  const Tensor steps = ops::widened(ops::to_floating(x)) / scale;
  // Doubling what truncation leaves is exact, where adding a half would round.
  const Tensor whole =
      options.half_away_from_zero ? trunc(steps) + trunc((steps - trunc(steps)) * 2) : round(steps);
  return cast(whole + zero_point, options.dtype);  // The cast saturates.
}

Tensor dequantize(const Tensor& q, const Operand& scale, const Operand& zero_point) {
  const Blame op("dequantize");
  if (!is_integer(q.dtype())) op.fail("needs an integer tensor, but got {}", q.type());
  const auto real = [](const Operand& v) { return ops::to_tensor(v, DType::f32); };
  return (real(q) - real(zero_point)) * real(scale);
}

}  // namespace weft
