#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {
namespace {

using namespace ir;

bool is_zeros(const Tensor& x) {
  const auto* constant = made_by<Constant>(made_by<Broadcast>(x) ? operand(x, 0) : x);
  return constant != nullptr && constant->bits == 0;
}

// where(y <= 0, 0, unpool(g, taps of y)) = unpool(where(max_pool(y) <= 0, 0, g), taps of y), since
// y at each tap is the pooled value. The backward pass then has no use for y at all.
std::vector<Tensor> move_gate(const Node& node, std::span<const Tensor> in) {
  if (!is<Select>(node.op) || !is_zeros(in[1])) return {};
  const auto* test = made_by<Binary>(in[0]);
  const auto* unpool = made_by<Unpool>(in[2]);
  if (test == nullptr || test->kind != Binary::less_equal || unpool == nullptr) return {};
  const Tensor& taps = operand(in[2], 1);
  if (!made_by<MaxPool>(taps) || !same_value(operand(taps, 0), operand(in[0], 0))) return {};
  if (!is_zeros(operand(in[0], 1))) return {};

  const Tensor pooled = Node::of(taps).output(0);
  const Tensor& g = operand(in[2], 0);
  return {emit(*unpool, {where(pooled <= zeros_like(pooled), zeros_like(g), g), taps})};
}

}  // namespace

Function gate_before_unpool(const Function& function) { return rewrite(function, &move_gate); }

}  // namespace weft::passes
