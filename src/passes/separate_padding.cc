#include <algorithm>

#include "ops/windows.h"
#include "passes/pipeline.h"

namespace weft::passes {

ir::Function separate_padding(const ir::Function& function) {
  using Tensors = std::vector<Tensor>;
  return ir::rewrite(function, [](const ir::Node& node, std::span<const Tensor> in) -> Tensors {
    const auto* conv = std::get_if<ir::Conv>(&node.op);
    if (conv == nullptr || std::ranges::max(conv->window.padding) == 0) return {};
    const Extents& padding = conv->window.padding;
    ir::Conv unpadded = *conv;
    std::ranges::fill(unpadded.window.padding, 0);
    if (conv->role != ir::Conv::input_grad) {
      return {ir::emit(unpadded, {ops::pad_images(in[0], padding), in[1]})};
    }
    unpadded.shape = ops::padded_shape(conv->shape, padding);
    return {ops::crop_images(ir::emit(unpadded, {in[0], in[1]}), padding)};
  });
}

}  // namespace weft::passes
