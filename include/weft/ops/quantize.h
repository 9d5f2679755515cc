#pragma once

#include <weft/ops/elementwise.h>

namespace weft {

struct QuantizeOptions {
  /// u8 or i8.
  DType dtype = DType::u8;
  /// Ties go to the even number by default.
  bool half_away_from_zero = false;
};

/// clamp(round(x / scale) + zero_point) as u8 or i8. Both settings broadcast.
Tensor quantize(const Tensor& x, const Operand& scale, const Operand& zero_point,
                const QuantizeOptions& options = {});
/// (q - zero_point) * scale as f32, for integer q.
Tensor dequantize(const Tensor& q, const Operand& scale, const Operand& zero_point);

}  // namespace weft
