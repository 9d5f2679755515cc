#pragma once

#include <weft/ops/elementwise.h>

#include <cstdint>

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

/// A weight [rows, columns] in 8 or 4 bits, where each block of 32 in a row has a scale of its own.
/// docs/precision.md gives the layout.
struct QuantizedBlocks {
  Tensor codes, scales;
  std::int64_t rows, columns;
};

QuantizedBlocks quantize_blocks(const Tensor& weight, int bits);
/// The f32 weight that it stands for.
Tensor dequantize_blocks(const QuantizedBlocks& weight);
/// `linear` with that weight, which it does not make. It gives f32.
Tensor block_linear(const Tensor& x, const QuantizedBlocks& weight, const Tensor& bias = {});
/// `embedding`, likewise.
Tensor block_embedding(const QuantizedBlocks& table, const Tensor& indices);

}  // namespace weft
