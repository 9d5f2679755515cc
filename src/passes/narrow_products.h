#pragma once

// What the two passes that narrow products share.

#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {

/// The depth, or the channels, are this axis of a product's first operand and of its result.
inline constexpr int kChannelAxis = 1;

inline int weights_depth_axis(const ir::Node& product) {
  return ir::is<ir::Conv>(product.op) ? 1 : 0;
}
inline int weights_column_axis(const ir::Node& product) { return 1 - weights_depth_axis(product); }

inline bool can_be_narrowed(const ir::Node& node) {
  const auto* conv = std::get_if<ir::Conv>(&node.op);
  const bool is_plain = conv != nullptr ? conv->role == ir::Conv::forward && conv->groups == 1
                                        : ir::is<ir::Matmul>(node.op) && node.inputs[0].rank() == 2;
  return is_plain && narrowing_of(node.op) == ir::Narrowing::none && node.inputs[0].numel() > 0 &&
         node.inputs[1].numel() > 0;
}

/// Winograd's transforms in f32 save more than pairs of 16 bits do.
inline bool suits_winograd(const ir::Node& product) {
  constexpr std::int64_t kFewestChannels = 8;
  const auto* conv = std::get_if<ir::Conv>(&product.op);
  return conv != nullptr && allows_winograd() && product.types[0].dtype == DType::f32 &&
         conv->window.is_plain_3x3() && product.inputs[0].size(kChannelAxis) >= kFewestChannels;
}

inline ir::Primitive with_narrowing(ir::Primitive product, ir::Narrowing narrowing) {
  auto* const conv = std::get_if<ir::Conv>(&product);
  (conv != nullptr ? conv->narrowing : std::get<ir::Matmul>(product).narrowing) = narrowing;
  return product;
}

}  // namespace weft::passes
