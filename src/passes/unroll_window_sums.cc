#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {

ir::Function unroll_window_sums(const ir::Function& function) {
  using namespace ir;
  return rewrite(function, [](const Node& node, ops::Inputs in) -> std::vector<Tensor> {
    constexpr std::int64_t kMostTaps = 16;
    const auto* reduce = std::get_if<Reduce>(&node.op);
    if (reduce == nullptr || reduce->kind != Reduce::sum || reduce->axes.size() != 1 ||
        !made_by<Unfold>(in[0]))
      return {};
    const int axis = reduce->axes[0];
    const std::int64_t taps = in[0].size(axis);
    if (taps == 0 || taps > kMostTaps) return {};
    Tensor total = narrow(in[0], axis, 0, 1);
    for (std::int64_t tap = 1; tap < taps; ++tap) total = total + narrow(in[0], axis, tap, 1);
    return {total};
  });
}

}  // namespace weft::passes
