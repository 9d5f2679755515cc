#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.h"

namespace weft::cli {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const std::vector<OnnxPort>& ports) {
  Json list = Json::array();
  for (const auto& [name, dtype, shape] : ports) {
    Json sizes = shape ? Json::array() : Json();
    for (const Dim& dim : shape.value_or(Shape()))
      sizes.push_back(dim.is_named() ? Json(to_string(dim)) : Json(dim.value()));
    list.push_back({{"name", name}, {"dtype", to_string(dtype)}, {"shape", sizes}});
  }
  return list;
}

std::int64_t parameters_in(const OnnxModel& model) {
  std::int64_t count = 0;
  for (const NamedVariable& weight : named_variables(model))
    count += weight.variable.shape().numel().value();
  return count;
}

void print_ports(const char* noun, const std::vector<OnnxPort>& ports) {
  for (const auto& [name, dtype, shape] : ports)
    fmt::print("{} {}: {}{}\n", noun, name, to_string(dtype), shape ? to_string(*shape) : "");
}

void print_summary(const OnnxModel& model) {
  print_ports("input", model.inputs());
  print_ports("output", model.outputs());
  fmt::print("weights: {} numbers in {} tensors\noperators:\n", parameters_in(model),
             named_variables(model).size());
  for (const auto& [name, count] : model.operator_counts()) fmt::print("  {:>5} {}\n", count, name);
  for (const auto& [key, value] : model.metadata())
    fmt::print("metadata {}: {:.200}\n", key, value);
}

Graph graph_of(const OnnxModel& model, const InspectOptions& options) {
  std::vector<Shape> shapes;
  for (const Tensor& input : read_or_make_inputs(model, options.inputs))
    shapes.push_back(input.shape());
  const Graph graph = model.graph(shapes);
  return options.optimized ? graph.optimized() : graph;
}

}  // namespace

void inspect(const InspectOptions& options) {
  const OnnxModel model = load_onnx(options.model);
  if (options.format == "dot") return fmt::print("{}\n", graph_of(model, options).dot());
  // The rest is worth showing even for a model that is no single graph at these sizes.
  std::optional<Graph> graph;
  std::string why_none;
  try {
    graph = graph_of(model, options);
  } catch (const Error& error) {
    if (!options.inputs.files.empty() || !options.inputs.dims.empty()) throw;
    why_none = error.what();
  }
  if (options.format == "text") {
    print_summary(model);
    if (!graph) return fmt::print("\nThere is no graph to show: {}\n", why_none);
    std::cout << '\n' << *graph << '\n';
    return;
  }
  Json all{
      {"inputs", describe(model.inputs())}, {"outputs", describe(model.outputs())},
      {"parameters", parameters_in(model)}, {"operators", model.operator_counts()},
      {"metadata", model.metadata()},       {"graph", graph ? Json::parse(graph->json()) : Json()}};
  if (!graph) all["why_no_graph"] = why_none;
  fmt::print("{}\n", all.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace weft::cli
