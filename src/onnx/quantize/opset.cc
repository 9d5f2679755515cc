#include <weft/ops/create.h>

#include <algorithm>

#include "core/error.h"
#include "onnx/quantize/rewrites.h"

namespace weft::onnx {
namespace {

constexpr std::int64_t kOpsetWithQuantizing = 10;
/// Before this one, most operators had other rules.
constexpr std::int64_t kOldestRaised = 7;

/// The opset from which each of these has meant what it means in 13. All others have since 7, but
/// for the attributes below.
const std::map<std::string, std::int64_t> kLastChanged{
    {"Clip", 11},    {"Hardmax", 13}, {"LogSoftmax", 13}, {"OneHot", 11},
    {"Pad", 11},     {"Resize", 11},  {"Scatter", 13},    {"Slice", 10},
    {"Softmax", 13}, {"TopK", 10},    {"Upsample", 13}};
/// The list that each of these takes as its second input in 13.
const std::map<std::string, std::string> kMovedAttribute{
    {"ReduceSum", "axes"}, {"Split", "split"}, {"Squeeze", "axes"}, {"Unsqueeze", "axes"}};

/// Before 13 these worked on all axes from the given one, which is the same if that is the last.
bool is_softmax_of_last_axis(const proto::Node& node, const std::set<std::string>& matrices) {
  return node.op.ends_with("max") && (attribute_or<std::int64_t>(node, "axis", 1) == -1 ||
                                      (attribute_or<std::int64_t>(node, "axis", 1) == 1 &&
                                       matrices.contains(node.inputs.at(0))));
}

bool has_lost_setting(const proto::Node& node, std::int64_t opset) {
  const auto is_graph = [](const auto& entry) {
    return std::holds_alternative<std::shared_ptr<const proto::Graph>>(entry.second);
  };
  const bool has_float_mask = node.op == "Dropout" && opset < 10 && node.outputs.size() > 1;
  return std::ranges::any_of(node.attributes, is_graph) || has_float_mask ||
         attribute_or<std::int64_t>(node, "spatial", 1) != 1 ||
         attribute_or<std::string>(node, "coordinate_transformation_mode", "") ==
             "tf_half_pixel_for_nn";
}

/// Empty if there is nothing.
std::string what_prevents_raising(const proto::Model& model, std::int64_t opset) {
  if (opset < kOldestRaised) return "its operators";
  if (!model.functions.empty()) return "its functions";
  std::set<std::string> matrices;
  for (const proto::Node& node : model.graph.nodes) {
    if (node.op == "Gemm" || node.op == "Flatten")
      matrices.insert(node.outputs.begin(), node.outputs.end());
    const auto changed = kLastChanged.find(full_name(node));
    const bool has_changed = changed != kLastChanged.end() && opset < changed->second &&
                             !is_softmax_of_last_axis(node, matrices);
    if (has_changed || has_lost_setting(node, opset))
      return fmt::format("the {} node \"{}\"", node.op, label_of(node));
  }
  return "";
}

void raise(proto::Node& node, ModelDraft& draft) {
  if (full_name(node) == "BatchNormalization") node.attributes.erase("spatial");
  if (full_name(node) == "Dropout") node.attributes.erase("ratio");
  const auto moved = kMovedAttribute.find(full_name(node));
  if (moved == kMovedAttribute.end()) return;
  const Ints list = attribute_or(node, moved->second, Ints());
  node.attributes.erase(moved->second);
  if (!list.empty()) node.inputs.push_back(draft.add_constant(moved->second, tensor(list)));
}

}  // namespace

std::string raise_opset(const std::string& where, ModelDraft& draft) {
  std::int64_t& opset = draft.model.opsets.try_emplace("", kOpsetWithAxes).first->second;
  if (opset >= kOpsetWithAxes) return "";
  const std::string obstacle = what_prevents_raising(draft.model, opset);
  if (obstacle.empty()) {
    for (proto::Node& node : draft.model.graph.nodes) raise(node, draft);
    return fmt::format("raised the opset from {} to {}", std::exchange(opset, kOpsetWithAxes),
                       kOpsetWithAxes);
  }
  if (opset < kOpsetWithQuantizing)
    fail(where,
         "opset {} cannot hold a quantized model, and raising it could change {}; export the model "
         "with opset {} or later",
         opset, obstacle, kOpsetWithAxes);
  return fmt::format(
      "kept opset {}, since raising it could change {}; each weight has only one scale, so export "
      "with opset {} or later for less error",
      opset, obstacle, kOpsetWithAxes);
}

}  // namespace weft::onnx
