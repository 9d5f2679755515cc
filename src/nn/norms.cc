#include <weft/nn/norms.h>
#include <weft/ops.h>

#include "core/error.h"
#include "nn/support.h"

namespace weft::nn {

BatchNorm::BatchNorm(std::int64_t channels, const BatchNormLayerOptions& settings)
    : weight(filled_if(settings.affine, "BatchNorm", {channels}, 1)),
      bias(filled_if(settings.affine, "BatchNorm", {channels}, 0)),
      running_mean(zeros(checked_shape("BatchNorm", {channels})), {.frozen = true}),
      running_var(ones({channels}), {.frozen = true}),
      num_batches_tracked(zeros({}, DType::i64), {.frozen = true}),
      options(settings) {}

Tensor BatchNorm::operator()(const Tensor& x, Mode mode) const {
  Tensor y = batch_norm(x, running_mean, running_var, mode,
                        {value_if_any(weight), value_if_any(bias), options.momentum, options.eps});
  if (mode == train) num_batches_tracked.share().assign(num_batches_tracked + 1);
  return y;
}

LayerNorm::LayerNorm(const Shape& normalized, const LayerNormOptions& options)
    : weight(filled_if(options.affine, "LayerNorm", normalized, 1)),
      bias(filled_if(options.affine && options.bias, "LayerNorm", normalized, 0)),
      shape(normalized),
      eps(options.eps) {}

Tensor LayerNorm::operator()(const Tensor& x) const {
  return layer_norm(x, shape, {value_if_any(weight), value_if_any(bias), eps});
}

RMSNorm::RMSNorm(const Shape& normalized, const RMSNormOptions& options)
    : weight(filled_if(options.affine, "RMSNorm", normalized, 1)),
      shape(normalized),
      eps(options.eps) {}

Tensor RMSNorm::operator()(const Tensor& x) const {
  return rms_norm(x, shape, {value_if_any(weight), eps});
}

GroupNorm::GroupNorm(std::int64_t group_count, std::int64_t channels,
                     const GroupNormOptions& options)
    : weight(filled_if(options.affine, "GroupNorm", {channels}, 1)),
      bias(filled_if(options.affine, "GroupNorm", {channels}, 0)),
      groups(group_count),
      eps(options.eps) {
  if (groups < 1 || channels % groups != 0)
    fail("GroupNorm", "{} channels do not divide into {} groups", channels, groups);
}

Tensor GroupNorm::operator()(const Tensor& x) const {
  return group_norm(x, groups, {value_if_any(weight), value_if_any(bias), eps});
}

}  // namespace weft::nn
