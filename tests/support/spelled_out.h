#pragma once

// Fused operations written the long way, as an exporter writes them, for the passes to recognise.

#include <weft/ops.h>

#include <cmath>
#include <numbers>

namespace weft::test::spelled {

inline Tensor layer_norm(const Tensor& x, double eps) {
  const Tensor centred = x - mean(x, -1, {.keepdims = true});
  return centred / sqrt(mean(square(centred), -1, {.keepdims = true}) + eps);
}

inline Tensor rms_norm(const Tensor& x, double eps) {
  return x / sqrt(mean(square(x), -1, {.keepdims = true}) + eps);
}

inline Tensor softmax(const Tensor& x, Axis axis) {
  const Tensor powers = exp(x - amax(x, axis, {.keepdims = true}));
  return powers / sum(powers, axis, {.keepdims = true});
}

inline Tensor gelu(const Tensor& x) { return 0.5 * x * (1 + erf(x / std::numbers::sqrt2)); }

inline Tensor gelu_tanh(const Tensor& x) {
  return 0.5 * x * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * pow(x, 3))));
}

inline Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask) {
  return matmul(weft::softmax(matmul(q, transpose(k)) * 0.25 + mask), v);
}

/// The product of complex numbers whose two parts alternate along the last axis.
inline Tensor complex_product(const Tensor& a, const Tensor& b) {
  const auto real = [](const Tensor& z) { return slice(z, -1, 0, {}, 2); };
  const auto imaginary = [](const Tensor& z) { return slice(z, -1, 1, {}, 2); };
  const Tensor first = real(a) * real(b) - imaginary(a) * imaginary(b);
  const Tensor second = real(a) * imaginary(b) + imaginary(a) * real(b);
  return reshape(concat({unsqueeze(first, -1), unsqueeze(second, -1)}, -1), a.shape());
}

}  // namespace weft::test::spelled
