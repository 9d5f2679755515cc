#pragma once

#include <weft/tensor.h>

namespace weft {

/// max(x, 0), with gradient 0 at 0.
Tensor relu(const Tensor& x);
/// x where it is positive, else x * negative_slope.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// x where it is positive, else alpha * (exp(x) - 1).
Tensor elu(const Tensor& x, double alpha = 1);
/// 1 / (1 + exp(-x)).
Tensor sigmoid(const Tensor& x);

struct GeluOptions {
  /// Uses the approximation by tanh.
  bool tanh = false;
};

/// x times the standard normal distribution function of x.
Tensor gelu(const Tensor& x, const GeluOptions& options = {});
/// x * sigmoid(x).
Tensor silu(const Tensor& x);

struct SoftplusOptions {
  double beta = 1;
  /// Where beta * x is above this, the result is x.
  double threshold = 20;
};

/// log(1 + exp(beta * x)) / beta.
Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});
/// x * clamp(x + 3, 0, 6) / 6.
Tensor hardswish(const Tensor& x);
/// exp(x), scaled to sum to 1 along an axis.
Tensor softmax(const Tensor& x, Axis axis = -1);
/// The logarithm of `softmax`, without its underflow.
Tensor log_softmax(const Tensor& x, Axis axis = -1);

}  // namespace weft
