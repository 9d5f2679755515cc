// Rounding moves the mean of each channel of a product. Its bias can move it back at no cost.

#include <weft/ops.h>

#include <algorithm>

#include "onnx/quantize/probe.h"
#include "onnx/quantize/rewrites.h"

namespace weft::onnx {
namespace {

/// The mean of fewer values would be mostly noise.
constexpr double kFewestValues = 16;

/// The errors in each channel.
struct Drift {
  void add(const Tensor& errors, int axis) {
    const Tensor rows = flatten(unsqueeze(transpose(errors, 0, axis), -1), 1);
    total = total + cast(sum(rows, 1), DType::f64);
    count += static_cast<double>(rows.size(1));
  }

  Tensor total = zeros({}, DType::f64);
  double count = 0;
};

/// Gives each product's rounded result and then its exact one, both from the exact model's values.
Probe twins_of(ModelDraft& draft, const std::vector<Product>& products, const std::string& where) {
  proto::Model model = draft.model;
  std::vector<std::string> names;
  for (const auto& [position, original] : products) {
    names.push_back(model.graph.nodes[position].outputs[0] = draft.fresh_name("twin"));
    names.push_back(model.graph.nodes.emplace_back(original).outputs[0]);
  }
  return {where, std::move(model), names};
}

std::vector<Drift> drifts_of(ModelDraft& draft, const std::vector<Product>& products,
                             const Samples& samples) {
  const Probe twins = twins_of(draft, products, samples.where);
  std::vector<Drift> drifts(products.size());
  samples.for_each_batch([&](const Tensors& inputs) {
    const Tensors results = twins(inputs);
    Tensors totals;
    for (std::size_t i = 0; i < drifts.size(); ++i) {
      drifts[i].add(results[2 * i] - results[(2 * i) + 1],
                    products[i].original.op == "Conv" ? 1 : -1);
      totals.push_back(drifts[i].total);
    }
    eval(totals);
  });
  return drifts;
}

/// If the input is a constant, or is left out.
void subtract_from(ModelDraft& draft, std::string& input, const Tensor& amount) {
  if (input.empty()) {
    input = draft.add_constant("bias", -amount);
  } else if (const Tensor* bias = draft.constant(input)) {
    input = draft.add_constant(input + "_corrected", *bias - amount);
  }
}

/// A MatMul's bias is in an Add that is its only reader. These are by the name of its result.
std::map<std::string, std::string*> added_biases(ModelDraft& draft) {
  const std::map<std::string, int> readers = draft.count_readers();
  std::map<std::string, std::string*> biases;
  for (proto::Node& node : draft.model.graph.nodes) {
    if (full_name(node) != "Add" || node.inputs.size() != 2) continue;
    for (const int side : {0, 1}) {
      if (readers.at(node.inputs[side]) == 1) biases[node.inputs[side]] = &node.inputs[1 - side];
    }
  }
  return biases;
}

}  // namespace

void correct_biases(ModelDraft& draft, const std::vector<Product>& products,
                    const Samples& samples) {
  const std::vector<Drift> drifts = drifts_of(draft, products, samples);
  const std::map<std::string, std::string*> added = added_biases(draft);
  for (std::size_t i = 0; i < products.size(); ++i) {
    proto::Node& node = draft.model.graph.nodes[products[i].position];
    const double divisor = drifts[i].count * attribute_or(node, "beta", 1.F);
    const Tensor amount = cast(drifts[i].total / divisor, DType::f32);
    // It is not finite where a Gemm ignores its bias, or the results are not finite.
    if (drifts[i].count < kFewestValues || any(isnan(amount) | isinf(amount)).item<bool>())
      continue;
    if (node.op != "MatMul") {
      node.inputs.resize(3);
      subtract_from(draft, node.inputs[2], amount);
    } else if (added.contains(node.outputs[0])) {
      subtract_from(draft, *added.at(node.outputs[0]), amount);
    }
  }
}

}  // namespace weft::onnx
