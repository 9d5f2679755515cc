// Exports three networks and the case table as ONNX, with weft's own results in ONNX's test-data
// layout, for crosscheck_onnx.py.

#include <fmt/core.h>

#include <filesystem>

#include "support/exported_networks.h"
#include "trials.h"

using namespace weft;
using namespace weft::test;

namespace bench {
namespace {

namespace fs = std::filesystem;

void save_data_set(const fs::path& folder, int number, const Tensors& inputs,
                   const Tensor& output) {
  const fs::path set = folder / fmt::format("test_data_set_{}", number);
  create_directories(set);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    save_tensor(set / fmt::format("input_{}.pb", i), inputs[i]);
  save_tensor(set / "output_0.pb", output);
}

template <class Net>
void export_network(const fs::path& folder) {
  const Net net;
  for (const int batch : {1, 5}) {
    const Tensor x = normal(batch_of(batch, Net::sample()));
    save_data_set(folder, batch, {x}, net(x));
  }
  save_onnx(folder / "model.onnx", net, {{DType::f32, batch_of("batch", Net::sample())}});
}

void export_case(const fs::path& folder, const Case& line) {
  const Tensors inputs = draw_trial(line, line.dtypes[0], Grain::coarse).inputs;
  std::vector<TensorType> types;
  for (const Tensor& x : inputs) types.push_back(x.type());
  const Graph graph(types, [&](std::span<const Tensor> x) {
    return Tensors{line.function({x.begin(), x.end()})};
  });
  save_data_set(folder, 0, inputs, line.function(inputs));
  save_onnx(folder / "model.onnx", graph);
}

Json export_all(const fs::path& folder) {
  export_network<ConvolutionalNet>(folder / "network-convolutional");
  export_network<AttentionNet>(folder / "network-attention");
  export_network<RecurrentNet>(folder / "network-recurrent");
  Json refused = Json::object();
  for (const std::string& family : case_families()) {
    const Case line = cases_in(family)[0];
    try {
      if (!line.traits.eager && !line.traits.random) export_case(folder / family, line);
    } catch (const Error& error) {
      refused[family] = error.what();
    }
  }
  return {{"refused", refused}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::string folder;
  const auto add_options = [&](CLI::App& app) {
    app.add_option("--into", folder, "For the models")->required()->check(CLI::ExistingDirectory);
  };
  return bench::run(argc, argv, "Exports networks and single operations as ONNX.", add_options,
                    [&](double) { return bench::export_all(folder); });
}
