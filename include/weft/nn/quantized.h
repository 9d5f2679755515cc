#pragma once

#include <weft/module.h>
#include <weft/ops/quantize.h>
#include <weft/variable.h>

#include <cstdint>
#include <optional>

namespace weft::nn {

/// A trained linear layer or embedding table, whose weight [out, in] is held in 8 or 4 bits and is
/// frozen. Gradients pass through it.
struct QuantizedLinear {
  /// The bias may be undefined.
  QuantizedLinear(const Tensor& full_weight, const Tensor& full_bias, int bits);

  Tensor operator()(const Tensor& x) const;
  /// The weight's rows, as `embedding` gives them.
  Tensor rows(const Tensor& indices) const;
  /// All of it, as f32.
  Tensor weight() const;

  Variable codes, scales;
  std::optional<Variable> bias;
  std::int64_t out_features, in_features;
  WEFT_FIELDS(codes, scales, bias)

 private:
  explicit QuantizedLinear(const QuantizedBlocks& quantized);
  QuantizedBlocks blocks() const { return {codes, scales, out_features, in_features}; }
};

}  // namespace weft::nn
