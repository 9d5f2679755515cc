#include <nanobind/stl/map.h>

#include <algorithm>

#include "arrays.h"
#include "keywords.h"
#include "topics.h"
#include "trees.h"

namespace weft::python {
namespace {

using Tensors = std::vector<Tensor>;

std::size_t position_of(nb::handle name, const std::vector<OnnxPort>& ports,
                        const std::string& noun) {
  if (!nb::isinstance<nb::str>(name))
    throw nb::type_error(("an " + noun + "'s name is a str, not " + type_name_of(name)).c_str());
  const std::string_view wanted = nb::cast<const char*>(name);
  const auto found = std::ranges::find(ports, wanted, &OnnxPort::name);
  if (found != ports.end()) return found - ports.begin();
  std::string message = "the model has no " + noun + " \"" + std::string(wanted) + "\"; it has";
  for (const OnnxPort& port : ports) message += " \"" + port.name + '"';
  throw Error(message);
}

/// A call's inputs, with the loans that some of them rest on.
class Feed {
 public:
  Feed(std::size_t count, bool borrows)
      : tensors_(count), borrows_(borrows && !detail::is_recording()) {}

  void set(std::size_t position, nb::handle input) {
    std::optional<Loan> loan = borrows_ ? Loan::to_read(input) : std::nullopt;
    tensors_[position] = loan ? loans_.emplace_back(*std::move(loan)).tensor() : tensor_from(input);
  }

  const Tensors& tensors() const { return tensors_; }

 private:
  std::vector<Loan> loans_;
  Tensors tensors_;
  bool borrows_;
};

/// The results of a model that is cut may be views of its inputs, of its weights or of each other.
Tensors results_to_give_away(const OnnxModel& model, const Feed& feed) {
  const WithoutGil released;
  Tensors results = model.run(feed.tensors());
  for (Tensor& result : results) {
    if (!model.is_one_plan() || detail::is_recording()) result = separate_copy(result);
    result.bytes();
  }
  return results;
}

nb::list run_session(const OnnxModel& model, const std::optional<nb::sequence>& output_names,
                     const nb::dict& input_feed) {
  Feed feed(model.inputs().size(), true);
  for (const auto [name, input] : input_feed)
    feed.set(position_of(name, model.inputs(), "input"), input);
  const Tensors results = results_to_give_away(model, feed);
  nb::list arrays;
  if (output_names && nb::len(*output_names) > 0) {
    for (const nb::handle name : *output_names)
      arrays.append(
          to_numpy(results[position_of(name, model.outputs(), "output")], Access::writable));
  } else {
    for (const Tensor& result : results) arrays.append(to_numpy(result, Access::writable));
  }
  return arrays;
}

Tensors all_outputs(const OnnxModel& model, const nb::args& inputs) {
  Feed feed(inputs.size(), model.is_one_plan());
  for (std::size_t i = 0; i < inputs.size(); ++i) feed.set(i, inputs[i]);
  return without_gil([&] { return model.run(feed.tensors()); });
}

/// As ONNX Runtime lists it.
nb::object shape_of(const OnnxPort& port) {
  if (!port.shape) return nb::none();
  nb::list sizes;
  for (const Dim& size : *port.shape)
    sizes.append(size.is_named() ? nb::cast(to_string(size)) : nb::cast(size.value()));
  return sizes;
}

void bind_model(nb::module_& m) {
  nb::class_<OnnxPort>(m, "OnnxPort")
      .def_ro("name", &OnnxPort::name)
      .def_ro("dtype", &OnnxPort::dtype)
      .def_prop_ro("shape", shape_of, nb::sig("def shape(self) -> list[int | str] | None"))
      .def("__repr__", [](const OnnxPort& port) {
        return port.name + ": " + to_string(port.dtype) +
               (port.shape ? to_string(*port.shape) : "");
      });
  bind_module<OnnxModel>(m, "OnnxModel")
      .def("get_inputs", &OnnxModel::inputs, nb::rv_policy::copy)
      .def("get_outputs", &OnnxModel::outputs, nb::rv_policy::copy)
      .def_prop_ro("metadata", &OnnxModel::metadata)
      .def("operator_counts", &OnnxModel::operator_counts)
      .def("run", run_session, "output_names"_a, "input_feed"_a,
           nb::sig("def run(self, output_names: collections.abc.Sequence[str] | None, input_feed: "
                   "dict[str, typing.Any]) -> list[weft.typing.Array]"),
           "The named outputs, or all of them, as NumPy arrays.")
      .def("outputs_for", all_outputs, "All outputs as tensors, for the inputs in order.")
      .def(
          "__call__",
          [](const OnnxModel& model, const nb::args& inputs) {
            return all_outputs(model, inputs).at(0);
          },
          "The first output as a tensor, for the inputs in order.");
}

void export_model(const Path& path, const nb::callable& model,
                  const std::vector<std::pair<DType, Shape>>& signature,
                  const SaveOnnxOptions& options) {
  std::vector<TensorType> types;
  for (const auto& [dtype, shape] : signature) types.push_back({dtype, shape});
  if (const OnnxModel* imported = nullptr; nb::try_cast(model, imported))
    return without_gil([&] { detail::save_onnx(path, *imported, types, options); });
  const Graph graph(types, [&](std::span<const Tensor> inputs) {
    return split_tree(model(*nb::cast(Tensors(inputs.begin(), inputs.end())))).tensors;
  });
  const auto names = is_module(model) ? variables_of(model) : std::vector<NamedVariable>();
  without_gil([&] { detail::save_onnx(path, graph, names, options); });
}

}  // namespace

void bind_onnx(nb::module_& module) {
  bind_model(module);
  module.def(
      "load_onnx",
      [](const nb::bytes& model) {
        const std::span bytes(model.c_str(), model.size());
        return without_gil([&] { return load_onnx(std::as_bytes(bytes)); });
      },
      "model"_a);
  module.def(
      "load_onnx", [](const Path& path) { return load_onnx(path.text); }, "path"_a, kReleasesGil);
  define(module, "save_onnx", export_model, std::tuple("path"_a, "model"_a, "signature"_a),
         Keyword{"inputs", &SaveOnnxOptions::inputs}, Keyword{"outputs", &SaveOnnxOptions::outputs},
         Keyword{"external_data", &SaveOnnxOptions::external_data});
}

}  // namespace weft::python
