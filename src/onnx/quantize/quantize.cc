#include <weft/onnx.h>
#include <weft/quantize_onnx.h>

#include <filesystem>

#include "core/error.h"
#include "core/util.h"
#include "io/file.h"
#include "onnx/external_data.h"
#include "onnx/quantize/difference.h"
#include "onnx/quantize/probe.h"
#include "onnx/quantize/rewrites.h"
#include "onnx/quantize/samples.h"

namespace weft::onnx {
namespace {

using Paths = std::vector<std::string>;

struct Source {
  proto::Model model;
  /// The model's own, and then those of any external data.
  Paths files;
};

Source read_source(const std::string& where, const std::string& path) {
  ExternalData external(where, path);
  const std::vector<std::byte> bytes = io::InputFile(where, path).read_rest();
  const auto read_tensor = [&](const io::TensorProto& stored) {
    return stored.is_external ? external.read(stored) : stored.value(where);
  };
  Source source{proto::parse(where, io::as_text(bytes), read_tensor), {path}};
  append(source.files, external.files());
  return source;
}

void refuse_to_overwrite(const std::string& where, const Paths& sources,
                         const std::string& output) {
  for (const std::string& target : {output, data_path_of(output)}) {
    for (const std::string& source : sources) {
      if (std::error_code ignored; std::filesystem::equivalent(source, target, ignored))
        fail(where, "saving as {} would overwrite the model's file {}", output, source);
    }
  }
}

std::uint64_t bytes_in(const std::string& where, const Paths& files) {
  std::uint64_t bytes = 0;
  for (const std::string& file : files) bytes += io::InputFile(where, file).size();
  return bytes;
}

/// For the first input of each product.
std::map<std::string, Grid> calibrate(const proto::Model& model,
                                      const std::vector<std::size_t>& products,
                                      const Samples& samples, bool min_max) {
  std::set<std::string> distinct;
  for (const std::size_t i : products) distinct.insert(model.graph.nodes[i].inputs[0]);
  const std::vector<std::string> names(distinct.begin(), distinct.end());
  const Probe probe(samples.where, model, names);
  std::vector<Histogram> histograms(names.size());
  samples.for_each_batch([&](const Tensors& inputs) {
    const Tensors values = probe(inputs);
    for (std::size_t i = 0; i < values.size(); ++i) histograms[i].add(values[i].span<float>());
  });
  std::map<std::string, Grid> grids;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!histograms[i].is_finite())
      fail(samples.where, "the calibration inputs make \"{}\" infinite or NaN", names[i]);
    grids[names[i]] = min_max ? histograms[i].covering_all() : histograms[i].with_least_error();
  }
  return grids;
}

proto::Model quantized(proto::Model model, const Samples& samples,
                       const QuantizeOnnxOptions& options, QuantizeOnnxReport& report) {
  ModelDraft draft(samples.where, std::move(model));
  report.opset_note = raise_opset(samples.where, draft);
  fold_batch_norms(draft);
  const std::vector<std::size_t> products =
      choose_products(samples.where, draft, options.exclude, report);
  const std::map<std::string, Grid> grids =
      calibrate(draft.model, products, samples, options.min_max);
  for (const std::size_t i : products) {
    const proto::Node& node = draft.model.graph.nodes[i];
    report.quantized.push_back({label_of(node), grids.at(node.inputs[0]).error});
  }
  correct_biases(draft, quantize_products(draft, products, grids), samples);
  draft.drop_unused_constants();
  return std::move(draft.model);
}

void rewrite_file(const std::string& path, const std::string& output_path, const Samples& samples,
                  const QuantizeOnnxOptions& options, QuantizeOnnxReport& report) {
  const std::string& where = samples.where;
  Source source = read_source(where, path);
  refuse_to_overwrite(where, source.files, output_path);
  report.bytes_before = bytes_in(where, source.files);
  const proto::Model model = quantized(std::move(source.model), samples, options, report);
  Paths written{output_path};
  if (write_model(io::locate("quantize_onnx", output_path), output_path, model,
                  source.files.size() > 1))
    written.push_back(data_path_of(output_path));
  report.bytes_after = bytes_in(where, written);
}

std::vector<QuantizedOutput> compare(const OnnxModel& changed, const OnnxModel& original,
                                     const Samples& samples) {
  std::vector<Difference> differences(original.outputs().size());
  samples.for_each_batch([&](const Tensors& inputs) {
    const Tensors got = changed.run(inputs), want = original.run(inputs);
    for (std::size_t i = 0; i < got.size(); ++i) differences[i].add(got[i], want[i]);
  });
  std::vector<QuantizedOutput> outputs;
  for (const OnnxPort& port : original.outputs())
    outputs.push_back(differences[outputs.size()].summary(port.name));
  return outputs;
}

}  // namespace
}  // namespace weft::onnx

namespace weft {

QuantizeOnnxReport quantize_onnx(const std::string& path, const std::string& output_path,
                                 std::size_t set_count,
                                 const std::function<TensorMap(std::size_t)>& read_set,
                                 const QuantizeOnnxOptions& options) {
  const std::string where = io::locate("quantize_onnx", path);
  const OnnxModel original = load_onnx(path);
  const onnx::Samples samples{where, original.inputs(), set_count, read_set};
  QuantizeOnnxReport report;
  onnx::rewrite_file(path, output_path, samples, options, report);
  report.outputs = onnx::compare(load_onnx(output_path), original, samples);
  return report;
}

QuantizeOnnxReport quantize_onnx(const std::string& path, const std::string& output_path,
                                 const std::vector<TensorMap>& calibration,
                                 const QuantizeOnnxOptions& options) {
  const auto read_set = [&](std::size_t number) { return calibration[number]; };
  return quantize_onnx(path, output_path, calibration.size(), read_set, options);
}

}  // namespace weft
