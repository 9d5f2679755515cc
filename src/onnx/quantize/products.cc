// Gives products their operands through DequantizeLinear.

#include <weft/ops.h>

#include <algorithm>
#include <limits>

#include "onnx/quantize/rewrites.h"

namespace weft::onnx {
namespace {

/// Weights go from -127 to 127, so that 0 is in the middle.
constexpr int kMostSteps = 127;

/// The axis of the weights that the result's channels lie along.
std::int64_t output_axis(const proto::Node& product) {
  return product.op == "Conv" || attribute_or<std::int64_t>(product, "transB", 0) != 0 ? 0 : 1;
}

/// With the weight's rank.
Tensor scales_of(const Tensor& weight, std::optional<std::int64_t> axis) {
  Ints others;
  for (std::int64_t each = 0; each < weight.rank(); ++each) {
    if (each != axis) others.push_back(each);
  }
  const Tensor scales = amax(abs(weight), others, {.keepdims = true}) / kMostSteps;
  return where(scales < std::numeric_limits<float>::min(), 1, scales);
}

class Rewriter {
 public:
  Rewriter(ModelDraft& draft, const std::map<std::string, Grid>& grids)
      : draft_(draft), grids_(grids), has_axes_(draft.model.opsets.at("") >= kOpsetWithAxes) {}

  void add_quantized(proto::Node product) {
    const auto axis = has_axes_ ? std::optional(output_axis(product)) : std::nullopt;
    std::string& activation = activations_[product.inputs[0]];
    if (activation.empty()) activation = add_activation(product.inputs[0]);
    std::string& weight = weights_[{product.inputs[1], axis}];
    if (weight.empty()) weight = add_weight(product.inputs[1], axis);
    product.inputs[0] = activation;
    product.inputs[1] = weight;
    nodes.push_back(std::move(product));
  }

  std::vector<proto::Node> nodes;

 private:
  std::string add_node(const char* op, std::vector<std::string> inputs, const std::string& stem,
                       proto::Attributes attributes = {}) {
    nodes.push_back({op, std::move(inputs), {draft_.fresh_name(stem)}, std::move(attributes)});
    return nodes.back().outputs[0];
  }

  std::string add_activation(const std::string& name) {
    const Grid& grid = grids_.at(name);
    const std::string scale = draft_.add_constant(name + "_scale", tensor({grid.scale}, {})),
                      zero = draft_.add_constant(name + "_zero", tensor({grid.zero}, {}));
    const std::string codes = add_node("QuantizeLinear", {name, scale, zero}, name + "_u8");
    return add_node("DequantizeLinear", {codes, scale, zero}, name + "_rounded");
  }

  std::string add_weight(const std::string& name, std::optional<std::int64_t> axis) {
    const Tensor weight = *draft_.constant(name), scales = scales_of(weight, axis);
    const Shape listed = axis ? Shape{scales.numel()} : Shape();
    proto::Attributes attributes;
    if (axis) attributes["axis"] = *axis;
    return add_node("DequantizeLinear",
                    {draft_.add_constant(name + "_i8", quantize(weight, scales, 0, {DType::i8})),
                     draft_.add_constant(name + "_scale", reshape(scales, listed)),
                     draft_.add_constant(name + "_zero", zeros(listed, DType::i8))},
                    name + "_rounded", std::move(attributes));
  }

  ModelDraft& draft_;
  const std::map<std::string, Grid>& grids_;
  bool has_axes_;
  /// The rounded form of each value that has one yet.
  std::map<std::string, std::string> activations_;
  std::map<std::pair<std::string, std::optional<std::int64_t>>, std::string> weights_;
};

}  // namespace

std::vector<Product> quantize_products(ModelDraft& draft, const std::vector<std::size_t>& positions,
                                       const std::map<std::string, Grid>& grids) {
  std::vector<proto::Node>& nodes = draft.model.graph.nodes;
  Rewriter rewriter(draft, grids);
  std::vector<Product> products;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (std::ranges::binary_search(positions, i)) {
      rewriter.add_quantized(nodes[i]);
      products.push_back({rewriter.nodes.size() - 1, std::move(nodes[i])});
    } else {
      rewriter.nodes.push_back(std::move(nodes[i]));
    }
  }
  nodes = std::move(rewriter.nodes);
  return products;
}

}  // namespace weft::onnx
