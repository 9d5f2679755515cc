#include <weft/grad.h>
#include <weft/nn/layers.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <array>

#include "core/axes.h"
#include "core/error.h"
#include "nn/support.h"

namespace weft::nn {
namespace {

using std::int64_t;

int64_t fan_in(const Shape& weight) { return subshape(weight, 1, weight.rank()).numel().value(); }

Variable initial_weight(std::string_view layer, const Shape& shape) {
  return drawn_for_fan(layer, shape, fan_in(checked_shape(layer, shape)));
}

std::optional<Variable> initial_bias(bool wanted, int64_t size, const Variable& weight) {
  if (!wanted) return std::nullopt;
  return drawn_for_fan("bias", {size}, fan_in(weight.shape()));
}

/// [whole, divided / groups, window...].
Variable initial_filters(bool is_transposed, int axes, int64_t in, int64_t out,
                         const PerAxis& kernel, int64_t groups) {
  const std::string layer = fmt::format("Conv{}{}d", is_transposed ? "Transpose" : "", axes);
  if (groups < 1 || in % groups != 0 || out % groups != 0)
    fail(layer, "{} and {} channels do not divide into {} groups", in, out, groups);
  std::vector<int64_t> window = kernel.values;
  if (window.size() == 1) window.resize(axes, window[0]);
  if (std::ssize(window) != axes)
    fail(layer, "the kernel size ({}) needs one number, or {}", fmt::join(window, ", "), axes);
  const Shape channels = is_transposed ? Shape{in, out / groups} : Shape{out, in / groups};
  return initial_weight(layer, channels + Shape(window));
}

}  // namespace

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options)
    : weight(initial_weight("Linear", {out_features, in_features})),
      bias(initial_bias(options.bias, out_features, weight)) {}

Tensor Linear::operator()(const Tensor& x) const { return linear(x, weight, value_if_any(bias)); }

template <int kAxes>
ConvNd<kAxes>::ConvNd(int64_t in_channels, int64_t out_channels, const PerAxis& kernel_size,
                      const ConvNdOptions<kAxes>& options)
    : weight(initial_filters(false, kAxes, in_channels, out_channels, kernel_size, options.groups)),
      bias(initial_bias(options.bias, out_channels, weight)),
      window{options.stride, options.padding, options.dilation, options.groups} {}

template <int kAxes>
Tensor ConvNd<kAxes>::operator()(const Tensor& x) const {
  return std::array{conv1d, conv2d, conv3d}[kAxes - 1](x, weight, value_if_any(bias), window);
}

template <int kAxes>
ConvTransposeNd<kAxes>::ConvTransposeNd(int64_t in_channels, int64_t out_channels,
                                        const PerAxis& kernel_size,
                                        const ConvTransposeNdOptions& options)
    : weight(initial_filters(true, kAxes, in_channels, out_channels, kernel_size, options.groups)),
      bias(initial_bias(options.bias, out_channels, weight)),
      window{options.stride, options.padding, options.output_padding, options.dilation,
             options.groups} {}

template <int kAxes>
Tensor ConvTransposeNd<kAxes>::operator()(const Tensor& x) const {
  constexpr std::array kByAxes{conv_transpose1d, conv_transpose2d, conv_transpose3d};
  return kByAxes[kAxes - 1](x, weight, value_if_any(bias), window);
}

template struct ConvNd<1>;
template struct ConvNd<2>;
template struct ConvNd<3>;
template struct ConvTransposeNd<1>;
template struct ConvTransposeNd<2>;
template struct ConvTransposeNd<3>;

Embedding::Embedding(int64_t rows, int64_t width, const EmbeddingOptions& options)
    : weight(normal(checked_shape("Embedding", {rows, width}))) {
  if (!options.padding_idx) return;
  const int64_t row = *options.padding_idx;
  if (row < -rows || row >= rows)
    fail("Embedding", "padding_idx {} is not among its {} rows", row, rows);
  padding_idx = row < 0 ? row + rows : row;
  weight.assign(where(unsqueeze(arange(rows) == *padding_idx, 1), 0, weight));
}

Tensor Embedding::operator()(const Tensor& indices) const {
  const Blame op("Embedding");
  const Tensor rows = embedding(weight, indices);
  if (!padding_idx) return rows;
  return where(unsqueeze(cast(indices, DType::i64) == *padding_idx, -1), stop_gradient(rows), rows);
}

Dropout::Dropout(double probability) : p(checked_dropout("Dropout", probability)) {}

Tensor Dropout::operator()(const Tensor& x, Mode mode) const { return dropout(x, p, mode); }

}  // namespace weft::nn
