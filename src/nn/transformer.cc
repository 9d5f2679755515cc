#include <weft/nn/init.h>
#include <weft/nn/transformer.h>
#include <weft/ops.h>
#include <weft/random.h>

#include "core/error.h"
#include "nn/support.h"

namespace weft::nn {
namespace {

using std::int64_t;

void check_sequence(const Tensor& x, const MultiheadAttention& layer) {
  const Dim width = layer.in_proj_weight.shape()[1];
  if (x.rank() != 3 || x.shape()[2] != width)
    fail("MultiheadAttention", "the input {} is not [batch, length, {}]", x.shape(), width);
}

/// From [batch, length, parts * width] to [parts, batch, heads, length, width / heads].
Tensor split_heads(const Tensor& x, int64_t parts, int64_t heads) {
  const Shape shape{x.shape()[0], x.shape()[1], parts, heads, x.size(2) / parts / heads};
  return permute(reshape(x, shape), {2, 0, 3, 1, 4});
}

Tensor attend(const MultiheadAttention& layer, const Tensor& q, const Tensor& k, const Tensor& v,
              Mode mode, AttentionOptions seen) {
  const auto placed = [&](const Tensor& x) {
    return layer.options.rotary_base ? rotary(x, {.base = *layer.options.rotary_base}) : x;
  };
  if (seen.dropout != 0)
    fail("MultiheadAttention", "its dropout is a setting of its constructor, and not of a call");
  if (seen.mask.defined() && seen.mask.rank() == 3 && seen.mask.shape()[0] != 1)
    fail("MultiheadAttention",
         "the mask {} could be for each sequence or for each head; give it four axes",
         seen.mask.shape());
  if (mode == train) seen.dropout = layer.options.dropout;
  return layer.out_proj(flatten(transpose(attention(placed(q), placed(k), v, seen), 1, 2), 2));
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t width, int64_t head_count,
                                       const MultiheadAttentionOptions& settings)
    : in_proj_weight(zeros(checked_shape("MultiheadAttention", {3 * width, width}))),
      in_proj_bias(filled_if(settings.bias, "MultiheadAttention", {3 * width}, 0)),
      out_proj(width, width, {settings.bias}),
      heads(head_count),
      options(settings) {
  if (heads < 1 || width % heads != 0)
    fail("MultiheadAttention", "a width of {} does not divide into {} heads", width, heads);
  checked_dropout("MultiheadAttention", options.dropout);
  init::xavier_uniform(in_proj_weight);
  if (out_proj.bias) init::constant(*out_proj.bias, 0);
}

Tensor MultiheadAttention::operator()(const Tensor& x, Mode mode,
                                      const AttentionOptions& seen) const {
  const Blame op("MultiheadAttention");
  check_sequence(x, *this);
  const Tensor parts = split_heads(linear(x, in_proj_weight, value_if_any(in_proj_bias)), 3, heads);
  return attend(*this, parts[0], parts[1], parts[2], mode, seen);
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      Mode mode, const AttentionOptions& seen) const {
  const Blame op("MultiheadAttention");
  const auto project = [&](const Tensor& x, int part) {
    check_sequence(x, *this);
    const Tensor bias = in_proj_bias ? chunk(*in_proj_bias, 3)[part] : Tensor();
    return split_heads(linear(x, chunk(in_proj_weight, 3)[part], bias), 1, heads)[0];
  };
  const Tensor q = project(query, 0), k = project(key, 1), v = project(value, 2);
  return attend(*this, q, k, v, mode, seen);
}

TransformerEncoderLayer::TransformerEncoderLayer(int64_t width, int64_t heads,
                                                 const TransformerOptions& settings)
    : self_attn(width, heads, {settings.dropout, settings.bias, settings.rotary_base}),
      linear1(width, settings.feedforward, {settings.bias}),
      linear2(settings.feedforward, width, {settings.bias}),
      norm1(width, {.eps = settings.eps, .bias = settings.bias}),
      norm2(width, {.eps = settings.eps, .bias = settings.bias}),
      options(settings) {}

Tensor TransformerEncoderLayer::operator()(const Tensor& x, Mode mode,
                                           const AttentionOptions& seen) const {
  const Blame op("TransformerEncoderLayer");
  const auto drop = [&](const Tensor& y) { return dropout(y, options.dropout, mode); };
  const auto residual = [&](const Tensor& y, const LayerNorm& norm, const auto& branch) {
    return options.norm_first ? y + drop(branch(norm(y))) : norm(y + drop(branch(y)));
  };
  const Tensor mixed =
      residual(x, norm1, [&](const Tensor& y) { return self_attn(y, mode, seen); });
  return residual(mixed, norm2, [&](const Tensor& y) {
    return linear2(drop(options.gelu ? gelu(linear1(y)) : relu(linear1(y))));
  });
}

}  // namespace weft::nn
