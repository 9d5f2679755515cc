#pragma once

#include <weft/mode.h>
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

template <int kAxes>
struct ConvNdOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};
using Conv1dOptions = ConvNdOptions<1>;
using Conv2dOptions = ConvNdOptions<2>;
using Conv3dOptions = ConvNdOptions<3>;

/// A convolution over [batch, in_channels, spatial axes...].
template <int kAxes>
struct ConvNd {
  ConvNd(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
         const ConvNdOptions<kAxes>& options = {});
  Tensor operator()(const Tensor& x) const;

  Variable weight;
  std::optional<Variable> bias;
  ConvOptions window;
  WEFT_FIELDS(weight, bias)
};
using Conv1d = ConvNd<1>;
using Conv2d = ConvNd<2>;
using Conv3d = ConvNd<3>;

struct ConvTransposeNdOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis output_padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

/// A transposed convolution over [batch, in_channels, spatial axes...].
template <int kAxes>
struct ConvTransposeNd {
  ConvTransposeNd(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
                  const ConvTransposeNdOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Variable weight;
  std::optional<Variable> bias;
  ConvTransposeOptions window;
  WEFT_FIELDS(weight, bias)
};
using ConvTranspose1d = ConvTransposeNd<1>;
using ConvTranspose2d = ConvTransposeNd<2>;
using ConvTranspose3d = ConvTransposeNd<3>;

struct EmbeddingOptions {
  /// This row starts as zeros, and gets no gradient.
  std::optional<std::int64_t> padding_idx = std::nullopt;
};

/// Looks up a row for each integer. One that is negative or too large is an error.
struct Embedding {
  Embedding(std::int64_t rows, std::int64_t width, const EmbeddingOptions& options = {});
  Tensor operator()(const Tensor& indices) const;

  Variable weight;
  std::optional<std::int64_t> padding_idx;
  WEFT_FIELDS(weight)
};

/// In training, zeros each element with probability p and scales up the rest.
struct Dropout {
  explicit Dropout(double probability = 0.5);
  Tensor operator()(const Tensor& x, Mode mode) const;

  double p;
  WEFT_FIELDS()
};

}  // namespace weft::nn
