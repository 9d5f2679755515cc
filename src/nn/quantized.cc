#include <weft/nn/quantized.h>

#include "core/error.h"
#include "nn/support.h"

namespace weft::nn {

QuantizedLinear::QuantizedLinear(const QuantizedBlocks& quantized)
    : codes(quantized.codes, {.frozen = true}),
      scales(quantized.scales, {.frozen = true}),
      out_features(quantized.rows),
      in_features(quantized.columns) {}

QuantizedLinear::QuantizedLinear(const Tensor& full_weight, const Tensor& full_bias, int bits)
    : QuantizedLinear(quantize_blocks(full_weight, bits)) {
  if (!full_bias.defined()) return;
  if (full_bias.shape() != Shape{out_features})
    fail("QuantizedLinear", "the bias {} does not fit the weight {}", full_bias.shape(),
         full_weight.shape());
  bias.emplace(cast(full_bias, DType::f32));
}

Tensor QuantizedLinear::operator()(const Tensor& x) const {
  return block_linear(x, blocks(), value_if_any(bias));
}

Tensor QuantizedLinear::rows(const Tensor& indices) const {
  return block_embedding(blocks(), indices);
}

Tensor QuantizedLinear::weight() const { return dequantize_blocks(blocks()); }

}  // namespace weft::nn
