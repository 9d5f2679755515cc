#pragma once

#include <weft/mode.h>
#include <weft/module.h>
#include <weft/variable.h>

#include <cstdint>
#include <optional>

namespace weft::nn {

struct BatchNormLayerOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  /// Whether it has a weight and a bias.
  bool affine = true;
};

/// Normalizes each channel of [batch, channels, ...]. It stands for PyTorch's 1d, 2d and 3d forms.
struct BatchNorm {
  explicit BatchNorm(std::int64_t channels, const BatchNormLayerOptions& settings = {});
  Tensor operator()(const Tensor& x, Mode mode) const;

  std::optional<Variable> weight, bias;
  Variable running_mean, running_var, num_batches_tracked;
  BatchNormLayerOptions options;
  WEFT_FIELDS(weight, bias, running_mean, running_var, num_batches_tracked)
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool affine = true;
  bool bias = true;
};

/// Normalizes over the last axes, which have this shape.
struct LayerNorm {
  explicit LayerNorm(const Shape& normalized, const LayerNormOptions& options = {});
  template <Integer T>
  explicit LayerNorm(T width, const LayerNormOptions& options = {})
      : LayerNorm(Shape{width}, options) {}
  Tensor operator()(const Tensor& x) const;

  std::optional<Variable> weight, bias;
  Shape shape;
  double eps;
  WEFT_FIELDS(weight, bias)
};

struct RMSNormOptions {
  /// By default, the epsilon of f32, or of f64 for that dtype.
  std::optional<double> eps = std::nullopt;
  bool affine = true;
};

/// Divides by the root mean square over the last axes, which have this shape.
struct RMSNorm {
  explicit RMSNorm(const Shape& normalized, const RMSNormOptions& options = {});
  template <Integer T>
  explicit RMSNorm(T width, const RMSNormOptions& options = {}) : RMSNorm(Shape{width}, options) {}
  Tensor operator()(const Tensor& x) const;

  std::optional<Variable> weight;
  Shape shape;
  std::optional<double> eps;
  WEFT_FIELDS(weight)
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};

/// Normalizes each group of channels of [batch, channels, ...].
struct GroupNorm {
  GroupNorm(std::int64_t group_count, std::int64_t channels, const GroupNormOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  std::optional<Variable> weight, bias;
  std::int64_t groups;
  double eps;
  WEFT_FIELDS(weight, bias)
};

}  // namespace weft::nn
