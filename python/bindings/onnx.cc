#include <nanobind/stl/map.h>

#include <algorithm>
#include <array>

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

/// A call's inputs, with what keeps their memory alive. One that is never set is missing.
class Feed {
 public:
  explicit Feed(std::size_t count) : inputs_(count) {}

  void set(std::size_t position, nb::handle given) {
    if (std::optional<Loan> loan = Loan::to_read(given)) {
      inputs_[position] = loans_.emplace_back(*std::move(loan)).view();
    } else {
      inputs_[position] = tensor_from(given);
    }
  }

  const std::vector<OnnxModel::Input>& inputs() const { return inputs_; }

 private:
  std::vector<OnnxModel::Input> inputs_;
  std::vector<Loan> loans_;
};

/// Only a plan's results are sure not to be views of the inputs, the weights or each other.
bool gives_own_memory(const OnnxModel& model) {
  return model.can_be_compiled() && !detail::is_recording();
}

Tensors results_to_give_away(const OnnxModel& model, const Feed& feed) {
  const WithoutGil released;
  Tensors results = model.run_borrowing(feed.inputs());
  for (Tensor& result : results) {
    if (!gives_own_memory(model)) result = separate_copy(result);
    result.bytes();  // Waits for a GPU.
  }
  return results;
}

nb::list run(const OnnxModel& model, const std::optional<nb::sequence>& output_names,
             const nb::dict& input_feed) {
  Feed feed(model.inputs().size());
  for (const auto [name, given] : input_feed)
    feed.set(position_of(name, model.inputs(), "input"), given);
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

nb::typed<nb::list, Tensor> outputs_for(const OnnxModel& model, const nb::args& in_order) {
  Feed feed(in_order.size());
  for (std::size_t i = 0; i < in_order.size(); ++i) feed.set(i, in_order[i]);
  nb::list outputs;
  for (const Tensor& x : without_gil([&] { return model.run_borrowing(feed.inputs()); }))
    outputs.append(gives_own_memory(model) ? as_result(x) : as_tensor(x));
  return outputs;
}

/// As ONNX Runtime names it.
std::string type_of(const OnnxPort& port) {
  // In the order of DType.
  constexpr std::array kNames{"bool",  "uint8", "uint16",  "uint32",   "uint64", "int8",  "int16",
                              "int32", "int64", "float16", "bfloat16", "float",  "double"};
  return "tensor(" + std::string(kNames.at(static_cast<int>(port.dtype))) + ')';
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
      .def_prop_ro("type", type_of)
      .def_prop_ro("shape", shape_of, nb::sig("def shape(self) -> list[int | str] | None"))
      .def("__repr__", [](const OnnxPort& port) {
        return port.name + ": " + to_string(port.dtype) +
               (port.shape ? to_string(*port.shape) : "");
      });
  bind_module<OnnxModel>(m, "OnnxModel")
      .def("get_inputs", [](const OnnxModel& self) { return self.inputs(); })
      .def("get_outputs", [](const OnnxModel& self) { return self.outputs(); })
      .def_prop_ro("metadata", &OnnxModel::metadata)
      .def("operator_counts", &OnnxModel::operator_counts)
      .def("run", run, "output_names"_a, "input_feed"_a,
           nb::sig("def run(self, output_names: collections.abc.Sequence[str] | None, input_feed: "
                   "dict[str, typing.Any]) -> list[weft.typing.Array]"),
           "The named outputs, or all of them, as NumPy arrays.")
      .def("outputs_for", outputs_for, "All outputs as tensors, for the inputs in order.")
      .def(
          "__call__",
          [](const OnnxModel& self, const nb::args& inputs) {
            return nb::typed<nb::object, Tensor>(outputs_for(self, inputs).attr("pop")(0));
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
