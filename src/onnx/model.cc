#include <weft/onnx.h>

#include <algorithm>

#include "core/borrowed.h"
#include "core/quote.h"
#include "io/formats.h"
#include "onnx/external_data.h"
#include "onnx/op.h"

namespace weft {
namespace onnx {
namespace {

std::vector<OnnxPort> public_ports(const std::vector<proto::Port>& ports) {
  return map_each(ports, [](const proto::Port& port) {
    return OnnxPort{port.name, port.dtype.value(), port.shape};
  });
}

std::string names_of(const std::vector<OnnxPort>& ports) {
  return join(ports, ", ", [](const OnnxPort& port) { return '"' + port.name + '"'; });
}

std::size_t index_of(std::string_view where, const char* noun, const std::vector<OnnxPort>& ports,
                     const std::string& name) {
  const auto found = std::ranges::find(ports, name, &OnnxPort::name);
  if (found == ports.end())
    fail(where, "there is no {0} \"{1}\"; the {0}s are {2}", noun, name, names_of(ports));
  return found - ports.begin();
}

bool fits(const OnnxPort& port, const TensorType& type) {
  const auto allows = [](const Dim& declared, const Dim& given) {
    return declared.is_named() || declared == given;
  };
  return port.dtype == type.dtype &&
         (!port.shape || std::ranges::equal(*port.shape, type.shape, allows));
}

/// Finds the values that are used, and those that some node takes as a statistic.
void classify_inputs(const Program& program, std::set<Slot>& used, std::set<Slot>& frozen) {
  used.insert(program.outputs.begin(), program.outputs.end());
  for (const Node& node : program.nodes) {
    for (const Slot slot : node.all_inputs()) used.insert(slot);
    for (const int input : node.op->traits.frozen) {
      if (input < std::ssize(node.inputs)) frozen.insert(node.inputs[input]);
    }
  }
}

/// Makes variables of the initializers, but constants of those that decide a shape.
std::vector<NamedVariable> take_weights(Linked& linked) {
  Program& program = linked.program;
  std::vector<bool> is_data(program.inputs.size());
  std::fill_n(is_data.begin(), linked.inputs.size(), true);
  divide_into_segments(program, is_data);
  std::set<Slot> used, frozen;
  classify_inputs(program, used, frozen);

  const Slots candidates(program.inputs.begin() + std::ssize(linked.inputs), program.inputs.end());
  program.inputs.resize(linked.inputs.size());
  std::vector<NamedVariable> weights;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto& [name, value] = linked.initializers[i];
    const Slot slot = candidates[i];
    if (program.decides_shapes[slot]) {
      program.constants[slot] = value;
    } else if (used.contains(slot)) {
      program.inputs.push_back(slot);
      weights.push_back({name, Variable(value, {.frozen = frozen.contains(slot)})});
    }
  }
  divide_into_segments(program, std::vector<bool>(program.inputs.size(), true));
  return weights;
}

void count_operators(const Program& program, std::map<std::string, int>& counts) {
  for (const Node& node : program.nodes) {
    ++counts[node.op->name];
    for (const auto& [name, body] : node.bodies) count_operators(*body.program, counts);
  }
}

}  // namespace

struct Imported {
  static OnnxModel load(const std::string& where, std::string name, proto::Model parsed) {
    Linked linked = link(where, parsed);
    OnnxModel model;
    model.weights_ = take_weights(linked);
    const Program& program = linked.program;
    std::optional<KeyedPlans> whole;
    if (program.is_one_plan()) {
      whole.emplace(map_each(std::span(program.inputs).first(linked.inputs.size()),
                             [&](Slot slot) -> bool { return program.decides_shapes[slot]; }));
    }
    model.imported_ = std::make_shared<Imported>(
        Imported{std::move(name), public_ports(linked.inputs), public_ports(program.output_ports),
                 std::move(parsed.metadata), std::move(linked.program), std::move(whole)});
    return model;
  }

  void check(const Tensors& given) const {
    if (given.size() != inputs.size())
      fail(name, "takes {} inputs ({}), but got {}", inputs.size(), names_of(inputs), given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      const auto& [port, dtype, shape] = inputs[i];
      if (!given[i].defined()) fail(name, "the input \"{}\" is missing", port);
      if (fits(inputs[i], given[i].type())) continue;
      fail(name, "the input \"{}\" must be {}{}, but is {}", port, dtype,
           shape ? to_string(*shape) : "", given[i].type());
    }
  }

  Tensors run(const Tensors& given, const std::vector<NamedVariable>& weights) const try {
    // One snapshot serves all segments, so that a call never mixes old weights with new.
    const auto with_weights = [&](Values arguments) {
      append(arguments, snapshot(weights));
      return arguments;
    };
    const auto replay = [&](const Values& in) { return program.replay(with_weights(in)); };
    const Values arguments(given.begin(), given.end());
    Tensors results =
        map_each(whole ? whole->call(arguments, replay) : program.run(with_weights(arguments)),
                 [](const Value& result) {
                   if (!result.tensor) throw Error("an output is no tensor");
                   return *result.tensor;
                 });
    if (!whole && !detail::is_recording()) eval(results);
    return results;
  } catch (const OnnxUnsupported& error) {
    throw OnnxUnsupported(io::locate(name, error.what()));
  } catch (const Error& error) {
    throw Error(io::locate(name, error.what()));
  }

  /// How its errors begin.
  std::string name;
  std::vector<OnnxPort> inputs, outputs;
  std::map<std::string, std::string> metadata;
  Program program;
  /// If nothing cuts the program. These plans read the variables themselves, and so can keep what
  /// they have prepared from them.
  std::optional<KeyedPlans> whole;
};

namespace {

/// Zeros of the port's shape, whose named sizes are as the other ports have them.
Tensor zero_state(std::string_view where, const OnnxPort& port,
                  const std::vector<std::pair<OnnxPort, Shape>>& others) {
  Shape shape = port.shape.value_or(Shape{"unknown"});
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (const auto& [other, given] : others) {
      for (int i = 0; other.shape && i < std::min(other.shape->rank(), given.rank()); ++i) {
        if (shape[axis].is_named() && (*other.shape)[i] == shape[axis]) shape[axis] = given[i];
      }
    }
  }
  if (shape.is_named())
    fail(where,
         "the state \"{}\" is {}, and no other input gives those sizes; set its initial value",
         port.name, shape);
  return zeros(shape, port.dtype);
}

/// The model as a function of the inputs that are not state.
class WithState {
 public:
  WithState(const OnnxModel& model, const std::vector<OnnxState>& states,
            const std::vector<TensorType>& types)
      : model_(model) {
    for (const OnnxState& state : states) {
      const std::size_t input = index_of(kWhere, "input", model.inputs(), state.input);
      const std::size_t output = index_of(kWhere, "output", model.outputs(), state.output);
      if (!source_of_.emplace(input, output).second)
        fail(kWhere, "two outputs feed the input \"{}\"", state.input);
    }
    std::vector<std::pair<OnnxPort, Shape>> others;
    for (std::size_t i = 0; i < model.inputs().size(); ++i) {
      if (!source_of_.contains(i)) others.emplace_back(model.inputs()[i], Shape());
    }
    if (others.size() != types.size())
      fail(kWhere, "the model has {} inputs that are not state, but got {}", others.size(),
           types.size());
    for (std::size_t i = 0; i < types.size(); ++i) others[i].second = types[i].shape;
    for (const auto& [output, name, initial] : states) {
      const std::size_t input = index_of(kWhere, "input", model.inputs(), name);
      variables_.emplace(
          input, initial.defined() ? initial : zero_state(kWhere, model.inputs()[input], others));
    }
  }

  Tensors operator()(std::span<const Tensor> given) {
    Tensors inputs(given.begin(), given.end());
    for (const auto& [input, variable] : variables_)
      inputs.insert(inputs.begin() + static_cast<std::ptrdiff_t>(input), variable);
    const Tensors all = model_.run(inputs);
    Tensors outputs = all;
    for (const auto& [input, output] : source_of_) {
      if (all[output].type() != inputs[input].type())
        fail(kWhere, "the output \"{}\" is {}, so it cannot feed \"{}\", which is {}",
             model_.outputs()[output].name, all[output].type(), model_.inputs()[input].name,
             inputs[input].type());
      variables_.at(input).assign(all[output]);
      outputs[output] = {};
    }
    std::erase_if(outputs, [](const Tensor& x) { return !x.defined(); });
    return outputs;
  }

 private:
  static constexpr const char* kWhere = "runner";

  const OnnxModel& model_;
  /// By the number of the input.
  std::map<std::size_t, std::size_t> source_of_;
  std::map<std::size_t, Variable> variables_;
};

proto::Model parse_checked(const std::string& where, io::Bytes bytes,
                           const proto::ReadExternal& read_external) {
  io::refuse_lookalikes(where, io::as_text(bytes));
  if (io::is_tensor_file(io::as_text(bytes)))
    fail(where, "this file holds only tensors, and is not an ONNX model");
  return proto::parse(where, io::as_text(bytes), read_external);
}

}  // namespace
}  // namespace onnx

const std::vector<OnnxPort>& OnnxModel::inputs() const { return imported_->inputs; }
const std::vector<OnnxPort>& OnnxModel::outputs() const { return imported_->outputs; }
const std::map<std::string, std::string>& OnnxModel::metadata() const {
  return imported_->metadata;
}

std::map<std::string, int> OnnxModel::operator_counts() const {
  std::map<std::string, int> counts;
  onnx::count_operators(imported_->program, counts);
  return counts;
}

std::vector<Tensor> OnnxModel::run(const std::vector<Tensor>& inputs) const {
  imported_->check(inputs);
  return imported_->run(inputs, weights_);
}

TensorMap OnnxModel::run_named(const TensorMap& inputs) const {
  std::vector<Tensor> ordered(imported_->inputs.size());
  for (const auto& [name, x] : inputs)
    ordered[onnx::index_of(imported_->name, "input", imported_->inputs, name)] = x;
  const std::vector<Tensor> results = run(ordered);
  TensorMap named;
  for (std::size_t i = 0; i < results.size(); ++i) named[outputs()[i].name] = results[i];
  return named;
}

Graph OnnxModel::graph(const std::vector<Shape>& input_shapes) const {
  std::vector<TensorType> types(input_shapes.size());
  for (std::size_t i = 0; i < std::min(types.size(), inputs().size()); ++i)
    types[i] = {inputs()[i].dtype, input_shapes[i]};
  return {types, [&](std::span<const Tensor> x) { return run({x.begin(), x.end()}); }};
}

Runner OnnxModel::runner(const std::vector<MemoryView>& inputs,
                         const std::vector<MemoryView>& outputs,
                         const OnnxRunnerOptions& options) const {
  const auto types = map_each(inputs, [](const MemoryView& view) { return type_of(view); });
  onnx::WithState step(*this, options.state, types);
  return {Graph(types, [&](std::span<const Tensor> x) { return step(x); }),
          inputs,
          outputs,
          {.threads = options.threads}};
}

OnnxModel load_onnx(const std::string& path) {
  const std::string where = io::locate("load_onnx", path);
  onnx::ExternalData external(where, path);
  onnx::proto::Model parsed =
      onnx::parse_checked(where, io::InputFile(where, path).read_rest(),
                          [&](const io::TensorProto& stored) { return external.read(stored); });
  return onnx::Imported::load(where, path, std::move(parsed));
}

OnnxModel load_onnx(std::span<const std::byte> bytes) {
  const std::string where = "load_onnx";
  const auto refuse = [&](const io::TensorProto& stored) -> Tensor {
    fail(where, "tensor \"{}\" is in another file, so load the model by its path", stored.name);
  };
  return onnx::Imported::load(where, "ONNX model", onnx::parse_checked(where, bytes, refuse));
}

}  // namespace weft
