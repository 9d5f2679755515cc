#include <weft/onnx.h>

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "core/util.h"
#include "io/file.h"
#include "ir/print.h"
#include "ir/scope.h"
#include "onnx/export.h"

namespace weft::onnx {
namespace {

/// Protobuf's limit, less room for the nodes.
constexpr std::size_t kMostEmbeddedBytes = (std::size_t{1} << 31) - (std::size_t{1} << 26);

std::vector<std::string> port_names(std::string_view where, const std::string& noun,
                                    std::vector<std::string> names, std::size_t count,
                                    NameSet& taken) {
  if (names.size() > count) fail(where, "got {} names for {} {}s", names.size(), count, noun);
  while (names.size() < count) names.push_back(fmt::format("{}_{}", noun, names.size()));
  for (const std::string& name : names) {
    if (!taken.take(name)) fail(where, "the name \"{}\" is empty, or used twice", name);
  }
  return names;
}

/// The variables' values at one instant, and then the captured data.
std::vector<proto::Initializer> initializers_of(std::string_view where, const ir::Trace& trace,
                                                const std::vector<NamedVariable>& names,
                                                NameSet& taken) {
  std::map<const void*, std::string> name_of;
  for (const auto& [name, variable] : names) name_of.emplace(variable.id(), name);
  const std::vector<Tensor> values =
      ir::snapshot(map_each(trace.variables, [](const auto& used) { return used.cell; }));
  std::vector<proto::Initializer> initializers;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (trace.variables[i].written)
      fail(where,
           "ONNX cannot hold a graph that changes a variable, draws random numbers or has a "
           "callback; "
           "trace it in nn::eval mode, with any state as inputs and outputs");
    if (values[i].type() != trace.function.inputs[trace.argument_count() + i].type())
      fail(where, "a variable has become {} since the graph was traced", values[i].type());
    const std::string& name = name_of[trace.variables[i].cell.get()];
    initializers.push_back({taken.fresh(name.empty() ? "weight" : name), values[i]});
  }
  for (const Tensor& data : trace.captured) initializers.push_back({taken.fresh("data"), data});
  return initializers;
}

void write_with_external_data(const std::string& where, const std::string& path,
                              const proto::Model& model) {
  // Readers need small tensors, such as shapes, in the model itself. Some map the others.
  constexpr std::size_t kLeastBytes = 1024, kAlignment = 4096;
  static constexpr std::array<std::byte, kAlignment> kPadding{};
  const std::string data_path = data_path_of(path);
  std::vector<io::Bytes> parts;
  std::size_t offset = 0;
  const std::string bytes =
      serialize(model, [&](const Tensor& x) -> std::map<std::string, std::string> {
        const std::size_t length = x.bytes().size(), padding = -length % kAlignment;
        if (length < kLeastBytes) return {};
        append(parts, std::array{x.bytes(), io::Bytes(kPadding).first(padding)});
        return {{"location", std::filesystem::path(data_path).filename().string()},
                {"offset", std::to_string(std::exchange(offset, offset + length + padding))},
                {"length", std::to_string(length)}};
      });
  io::Drafts drafts(where);
  drafts.add(data_path, parts);
  drafts.add(path, {io::bytes_of(bytes)});
  drafts.commit();
}

}  // namespace

bool write_model(const std::string& where, const std::string& path, const proto::Model& model,
                 bool external_data) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : model.graph.initializers) {
    if (const auto* x = std::get_if<Tensor>(&value)) bytes += x->bytes().size();
  }
  if (external_data || bytes > kMostEmbeddedBytes) {
    write_with_external_data(where, path, model);
    return true;
  }
  io::write_atomically(where, path, {io::bytes_of(serialize(model))});
  return false;
}

}  // namespace weft::onnx

namespace weft {

void detail::save_onnx(const std::string& path, const Graph& graph,
                       const std::vector<NamedVariable>& names, const SaveOnnxOptions& options) {
  const ir::Unlogged unlogged;
  const std::string where = io::locate("save_onnx", path);
  const ir::Trace& trace = ir::Trace::of(graph);
  if (trace.result_count == 0) fail(where, "the graph has no outputs");
  onnx::NameSet taken;
  const onnx::Naming naming{
      onnx::port_names(where, "input", options.inputs, trace.argument_count(), taken),
      onnx::port_names(where, "output", options.outputs, trace.result_count, taken),
      onnx::initializers_of(where, trace, names, taken)};
  const onnx::proto::Model model{onnx::to_onnx_graph(trace.function, naming, taken),
                                 {{"", onnx::kExportedOpset}}};
  onnx::write_model(where, path, model, options.external_data);
}

void detail::save_onnx(const std::string& path, const OnnxModel& model,
                       const std::vector<TensorType>& signature, SaveOnnxOptions options) {
  const auto complete = [](std::vector<std::string>& names, const std::vector<OnnxPort>& ports) {
    while (names.size() < ports.size()) names.push_back(ports[names.size()].name);
  };
  complete(options.inputs, model.inputs());
  complete(options.outputs, model.outputs());
  const Graph graph(signature,
                    [&](std::span<const Tensor> x) { return model.run({x.begin(), x.end()}); });
  save_onnx(path, graph, named_variables(model), options);
}

}  // namespace weft
