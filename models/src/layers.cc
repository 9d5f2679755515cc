#include <weft/models/layers.h>
#include <weft/ops.h>

namespace weft::models {

Tensor Dense::operator()(const Tensor& x) const {
  return quantized ? (*quantized)(x) : linear(x, weight.value(), bias ? bias->value() : Tensor());
}

Tensor Dense::rows(const Tensor& indices) const {
  return cast(quantized ? quantized->rows(indices) : embedding(weight.value(), indices),
              DType::f32);
}

Tensor LayerNorm::operator()(const Tensor& x) const {
  return layer_norm(x, weight.shape(), {.weight = weight, .bias = bias, .eps = eps});
}

Tensor Head::operator()(const Tensor& features) const { return linear(features, weight, bias); }

}  // namespace weft::models
