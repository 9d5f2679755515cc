#pragma once

#include "ir/function.h"

namespace weft::passes {

/// What a back end asks of the passes.
struct Target {
  /// Whether it has a kernel for a fused operation.
  bool (*implements)(const ir::Fused& op, DType dtype);
  /// False keeps the function as written, so that the oracle does not depend on any rewrite.
  bool optimizes = true;
  /// Whether convolutions are to get their padding from a separate operation.
  bool pads_separately = false;
};

ir::Function run_pipeline(ir::Function function, const Target& target);

// The passes, one to a file.

/// Writes out each fused operation that the target lacks.
ir::Function expand_fused(ir::Function function, const Target& target);
/// Leaves no convolution with padding.
ir::Function separate_padding(const ir::Function& function);
/// Composes chains of views, and drops those that do nothing.
ir::Function simplify_views(const ir::Function& function);
/// Lets the forward pass's pooling find the taps that the backward pass needs.
ir::Function share_pool_taps(const ir::Function& function);
/// Makes equal nodes one node.
ir::Function merge_equal_nodes(const ir::Function& function);
/// Applies relu's gradient before unpooling, where there are fewer elements.
ir::Function gate_before_unpool(const ir::Function& function);

}  // namespace weft::passes
