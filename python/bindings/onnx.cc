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

/// An array's own memory, or else a tensor, which is undefined if the input is missing.
struct Input {
  std::optional<Loan> loan;
  Tensor tensor;
};

/// A model, compiled if it can be, since only a compiled function can borrow its inputs.
class Session {
 public:
  explicit Session(OnnxModel imported) : model(std::move(imported)) {
    if (model.can_be_compiled()) plans_ = detail::make_plan_cache(false);
  }

  nb::list run(const std::optional<nb::sequence>& output_names, const nb::dict& input_feed) const {
    std::vector<Input> inputs(model.inputs().size());
    const bool borrows = replays(input_feed.size());
    for (const auto [name, given] : input_feed)
      inputs[position_of(name, model.inputs(), "input")] = input_from(given, borrows);
    const Tensors results = without_gil([&] { return results_to_give_away(inputs, borrows); });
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

  Tensors outputs_for(const nb::args& in_order) const {
    std::vector<Input> inputs;
    const bool borrows = replays(in_order.size());
    for (const nb::handle given : in_order) inputs.push_back(input_from(given, borrows));
    return without_gil([&] { return borrows ? replay(inputs) : run_uncompiled(inputs); });
  }

  OnnxModel model;
  /// It adds nothing to the names of the weights.
  auto weft_fields() const { return model.weft_fields(); }
  static constexpr bool kNamesItsVariables = true;

 private:
  /// A call with the wrong count is left to the model, which says what is missing.
  bool replays(std::size_t input_count) const {
    return plans_ && input_count == model.inputs().size() && !detail::is_recording();
  }

  static Input input_from(nb::handle given, bool borrows) {
    Input input{borrows ? Loan::to_read(given) : std::nullopt, {}};
    if (!input.loan) input.tensor = tensor_from(given);
    return input;
  }

  Tensors replay(const std::vector<Input>& inputs) const {
    detail::Call call(*plans_, nullptr);
    for (const auto& [loan, tensor] : inputs) loan ? call.add(loan->view()) : call.add(tensor);
    const std::span results = call.run([&](std::span<const Tensor> stand_ins) {
      return detail::Traced{model.run({stand_ins.begin(), stand_ins.end()}), nullptr};
    });
    return {results.begin(), results.end()};
  }

  Tensors run_uncompiled(const std::vector<Input>& inputs) const {
    Tensors tensors;
    for (const Input& input : inputs) tensors.push_back(input.tensor);
    return model.run(tensors);
  }

  /// Only a plan's results are sure not to be views of the inputs, the weights or each other.
  Tensors results_to_give_away(const std::vector<Input>& inputs, bool is_replayed) const {
    Tensors results = is_replayed ? replay(inputs) : run_uncompiled(inputs);
    for (Tensor& result : results) {
      if (!is_replayed) result = separate_copy(result);
      result.bytes();  // Waits for a GPU.
    }
    return results;
  }

  std::shared_ptr<detail::PlanCache> plans_;
};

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
  bind_module<Session>(m, "OnnxModel")
      .def("get_inputs", [](const Session& self) { return self.model.inputs(); })
      .def("get_outputs", [](const Session& self) { return self.model.outputs(); })
      .def_prop_ro("metadata", [](const Session& self) { return self.model.metadata(); })
      .def("operator_counts", [](const Session& self) { return self.model.operator_counts(); })
      .def("run", &Session::run, "output_names"_a, "input_feed"_a,
           nb::sig("def run(self, output_names: collections.abc.Sequence[str] | None, input_feed: "
                   "dict[str, typing.Any]) -> list[weft.typing.Array]"),
           "The named outputs, or all of them, as NumPy arrays.")
      .def("outputs_for", &Session::outputs_for, "All outputs as tensors, for the inputs in order.")
      .def(
          "__call__",
          [](const Session& self, const nb::args& inputs) {
            return self.outputs_for(inputs).at(0);
          },
          "The first output as a tensor, for the inputs in order.");
}

void export_model(const Path& path, const nb::callable& model,
                  const std::vector<std::pair<DType, Shape>>& signature,
                  const SaveOnnxOptions& options) {
  std::vector<TensorType> types;
  for (const auto& [dtype, shape] : signature) types.push_back({dtype, shape});
  if (const Session* session = nullptr; nb::try_cast(model, session))
    return without_gil([&] { detail::save_onnx(path, session->model, types, options); });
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
        return without_gil([&] { return Session(load_onnx(std::as_bytes(bytes))); });
      },
      "model"_a);
  module.def(
      "load_onnx", [](const Path& path) { return Session(load_onnx(path.text)); }, "path"_a,
      kReleasesGil);
  define(module, "save_onnx", export_model, std::tuple("path"_a, "model"_a, "signature"_a),
         Keyword{"inputs", &SaveOnnxOptions::inputs}, Keyword{"outputs", &SaveOnnxOptions::outputs},
         Keyword{"external_data", &SaveOnnxOptions::external_data});
}

}  // namespace weft::python
