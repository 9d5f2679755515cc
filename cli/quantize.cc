#include <fmt/format.h>

#include <algorithm>

#include "commands.h"

namespace weft::cli {
namespace {

void print_left_out(const std::string& reason, const std::vector<std::string>& names) {
  fmt::print("left {} out, since {}: {}{}\n", names.size(), reason, names[0],
             names.size() > 1 ? ", ..." : "");
}

void print_worst(std::vector<QuantizedNode> nodes) {
  constexpr std::size_t kMostShown = 3;
  std::ranges::stable_sort(nodes, std::greater(), &QuantizedNode::input_error);
  nodes.resize(std::min(nodes.size(), kMostShown));
  fmt::print("the nodes whose inputs lose most, to --exclude first:\n");
  for (const auto& [name, error] : nodes) fmt::print("  {:5.2f} % {}\n", 100 * error, name);
}

void print_output(const QuantizedOutput& output) {
  fmt::print("output {}: largest error {:.3g}, relative error {:.3g} %", output.name,
             output.largest_error, 100 * output.relative_error);
  if (output.argmax_agreement) fmt::print(", same argmax {:.4g} %", 100 * *output.argmax_agreement);
  fmt::print("\n");
}

void print_report(const QuantizeOnnxReport& report) {
  fmt::print("quantized {} nodes\n", report.quantized.size());
  for (const auto& [reason, names] : report.left_out) print_left_out(reason, names);
  if (!report.opset_note.empty()) fmt::print("{}\n", report.opset_note);
  print_worst(report.quantized);
  for (const QuantizedOutput& output : report.outputs) print_output(output);
  fmt::print("size: from {:.4g} MB to {:.4g} MB\n", static_cast<double>(report.bytes_before) / 1e6,
             static_cast<double>(report.bytes_after) / 1e6);
}

}  // namespace

void quantize(const QuantizeCommandOptions& options) {
  // Any other name is likelier a mistake, such as one of the calibration files.
  if (!options.output.ends_with(".onnx"))
    throw Error("--output " + options.output + " must end in .onnx");
  const OnnxModel model = load_onnx(options.model);
  const std::vector<InputOptions> sets = input_sets(model, options.inputs);
  const auto read_set = [&](std::size_t number) {
    const std::vector<Tensor> inputs = read_inputs(model, sets[number]);
    TensorMap named;
    for (std::size_t i = 0; i < inputs.size(); ++i) named[model.inputs()[i].name] = inputs[i];
    return named;
  };
  print_report(
      quantize_onnx(options.model, options.output, sets.size(), read_set, options.settings));
}

}  // namespace weft::cli
