#include "onnx/quantize/draft.h"

#include <algorithm>
#include <ranges>

#include "core/util.h"
#include "onnx/quantize/probe.h"

namespace weft::onnx {
namespace {

/// The first in which an initializer need not be an input too.
constexpr std::int64_t kIrVersionWithConstants = 4;

void for_each_graph(const proto::Graph& graph,
                    const std::function<void(const proto::Graph&)>& visit) {
  visit(graph);
  for (const proto::Node& node : graph.nodes) {
    for (const auto& [name, value] : node.attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const proto::Graph>>(&value))
        for_each_graph(**body, visit);
    }
  }
}

NameSet names_in(const proto::Graph& main) {
  NameSet names;
  for_each_graph(main, [&](const proto::Graph& graph) {
    for (const proto::Port& port : graph.inputs) names.take(port.name);
    for (const proto::Initializer& each : graph.initializers) names.take(each.name);
    for (const proto::Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) names.take(name);
    }
  });
  return names;
}

/// What exporters leave between a weight and its product.
bool passes_constants(const proto::Node& node) {
  static const std::set<std::string> kOperators{"Cast",    "Constant",  "Identity", "Reshape",
                                                "Squeeze", "Transpose", "Unsqueeze"};
  const auto is_foreign = [](const auto& entry) {
    return std::holds_alternative<proto::Foreign>(entry.second);
  };
  return node.outputs.size() == 1 && !node.outputs[0].empty() &&
         kOperators.contains(full_name(node)) && std::ranges::none_of(node.attributes, is_foreign);
}

TensorMap constants_in(const std::string& where, const proto::Model& model) {
  TensorMap constants;
  for (const auto& [name, value] : model.graph.initializers) {
    if (const auto* x = std::get_if<Tensor>(&value)) constants[name] = *x;
  }
  proto::Model part{{.inputs = {}, .outputs = {}, .nodes = {}}, model.opsets};
  part.graph.initializers = model.graph.initializers;
  std::vector<std::string> computed;
  const auto is_constant = [&](const std::string& name) { return constants.contains(name); };
  for (const proto::Node& node : model.graph.nodes) {
    if (!passes_constants(node) || !std::ranges::all_of(node.inputs, is_constant)) continue;
    part.graph.nodes.push_back(node);
    constants[computed.emplace_back(node.outputs[0])] = {};
  }
  const Tensors values = Probe(where, std::move(part), computed)({});
  for (std::size_t i = 0; i < values.size(); ++i) constants[computed[i]] = values[i];
  return constants;
}

}  // namespace

ModelDraft::ModelDraft(const std::string& where, proto::Model parsed)
    : model(std::move(parsed)),
      constants_(constants_in(where, model)),
      names_(names_in(model.graph)) {
  if (model.ir_version < kIrVersionWithConstants)
    std::erase_if(model.graph.inputs, [&](const auto& port) { return constant(port.name); });
  model.ir_version = std::max(model.ir_version, proto::kUsualIrVersion);
}

const Tensor* ModelDraft::constant(const std::string& name) const {
  const auto found = constants_.find(name);
  return found == constants_.end() ? nullptr : &found->second;
}

std::string ModelDraft::add_constant(const std::string& stem, const Tensor& value) {
  eval(value);
  std::string name = fresh_name(stem);
  constants_[name] = value;
  model.graph.initializers.push_back({name, value});
  return name;
}

std::map<std::string, int> ModelDraft::count_readers() const {
  std::map<std::string, int> readers;
  for_each_graph(model.graph, [&](const proto::Graph& graph) {
    for (const proto::Port& port : graph.outputs) ++readers[port.name];
    for (const proto::Node& node : graph.nodes) {
      for (const std::string& name : node.inputs) ++readers[name];
    }
  });
  return readers;
}

void ModelDraft::drop_unused_constants() {
  proto::Graph& graph = model.graph;
  std::map<std::string, int> readers = count_readers();
  const auto is_unused = [&](const std::string& name) {
    return constant(name) != nullptr && readers[name] == 0;
  };
  const auto is_idle = [&](const proto::Node& node) {
    return !node.outputs.empty() && is_unused(node.outputs[0]);
  };
  for (const proto::Node& node : std::views::reverse(graph.nodes)) {
    if (!is_idle(node)) continue;
    for (const std::string& name : node.inputs) --readers[name];
  }
  std::erase_if(graph.nodes, is_idle);
  std::erase_if(graph.initializers, [&](const auto& each) { return is_unused(each.name); });
  std::erase_if(graph.inputs, [&](const auto& port) { return is_unused(port.name); });
}

}  // namespace weft::onnx
