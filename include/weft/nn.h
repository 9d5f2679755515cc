#pragma once

// Layers have PyTorch's parameter names, layouts and initialization.

#include <weft/module.h>
#include <weft/ops/images.h>
#include <weft/variable.h>

#include <cstdint>
#include <optional>

namespace weft::nn {

struct LinearOptions {
  bool bias = true;
};

/// A fully connected layer, from [..., in_features] to [..., out_features].
struct Linear {
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Variable weight;
  std::optional<Variable> bias;
  WEFT_FIELDS(weight, bias)
};

struct Conv2dOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

/// A convolution over [batch, in_channels, height, width].
struct Conv2d {
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
         const Conv2dOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Variable weight;
  std::optional<Variable> bias;
  ConvOptions window;
  WEFT_FIELDS(weight, bias)
};

}  // namespace weft::nn
