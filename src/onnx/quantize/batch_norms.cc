#include <weft/ops.h>

#include <algorithm>

#include "onnx/quantize/rewrites.h"

namespace weft::onnx {
namespace {

bool has_bias(const proto::Node& conv) { return conv.inputs.size() > 2 && !conv.inputs[2].empty(); }

bool is_inference_norm(const proto::Node& node) {
  return full_name(node) == "BatchNormalization" && node.inputs.size() == 5 &&
         node.outputs.size() == 1 && attribute_or<std::int64_t>(node, "training_mode", 0) == 0;
}

bool can_fold(const ModelDraft& draft, const proto::Node& conv, const proto::Node& norm) {
  const Tensor* weight = draft.constant(conv.inputs[1]);
  if (weight == nullptr || weight->dtype() != DType::f32 || weight->rank() == 0) return false;
  const auto is_per_filter = [&](const std::string& name) {
    const Tensor* x = draft.constant(name);
    return x != nullptr && x->shape() == Shape{weight->size(0)};
  };
  return std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), is_per_filter) &&
         (!has_bias(conv) || is_per_filter(conv.inputs[2]));
}

void fold(ModelDraft& draft, proto::Node& conv, const proto::Node& norm) {
  const auto wide = [&](const std::string& name) {
    return cast(*draft.constant(name), DType::f64);
  };
  const Tensor weight = wide(conv.inputs[1]), centre = wide(norm.inputs[3]);
  const Tensor factor =
      wide(norm.inputs[1]) * rsqrt(wide(norm.inputs[4]) + attribute_or(norm, "epsilon", 1e-5F));
  const Tensor bias =
      (has_bias(conv) ? wide(conv.inputs[2]) - centre : -centre) * factor + wide(norm.inputs[2]);
  const Tensor scaled = weight * broadcast_left(factor, weight.shape());
  conv.inputs = {conv.inputs[0],
                 draft.add_constant(conv.inputs[1] + "_folded", cast(scaled, DType::f32)),
                 draft.add_constant(norm.inputs[2] + "_folded", cast(bias, DType::f32))};
  conv.name = label_of(conv);
  conv.outputs = norm.outputs;
}

}  // namespace

void fold_batch_norms(ModelDraft& draft) {
  std::vector<proto::Node>& nodes = draft.model.graph.nodes;
  const std::map<std::string, int> readers = draft.count_readers();
  std::map<std::string, std::size_t> conv_that_gives;
  std::vector<proto::Node> kept;
  for (proto::Node& node : nodes) {
    if (is_inference_norm(node) && readers.at(node.inputs[0]) == 1) {
      const auto conv = conv_that_gives.find(node.inputs[0]);
      if (conv != conv_that_gives.end() && can_fold(draft, kept[conv->second], node)) {
        fold(draft, kept[conv->second], node);
        continue;
      }
    }
    if (full_name(node) == "Conv" && node.inputs.size() > 1 && !node.outputs.empty())
      conv_that_gives[node.outputs[0]] = kept.size();
    kept.push_back(std::move(node));
  }
  nodes = std::move(kept);
}

}  // namespace weft::onnx
