#include "passes/pipeline.h"

namespace weft::passes {

ir::Function run_pipeline(ir::Function function, const Target& target) {
  function = expand_fused(std::move(function), target);
  if (target.pads_separately) function = separate_padding(function);
  if (!target.optimizes) return function;
  function = simplify_views(function);
  function = share_pool_taps(function);
  function = merge_equal_nodes(function);
  return gate_before_unpool(function);
}

}  // namespace weft::passes
