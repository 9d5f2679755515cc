#include <weft/onnx.h>
#include <weft/ops/create.h>

#include <algorithm>

#include "core/memory.h"
#include "core/os.h"
#include "core/quote.h"
#include "io/formats.h"
#include "onnx/external_data.h"
#include "onnx/op.h"
#include "onnx/ports.h"
#include "onnx/weights.h"

namespace weft {
namespace onnx {
namespace {

void count_operators(const Program& program, std::map<std::string, int>& counts) {
  for (const Node& node : program.nodes) {
    ++counts[node.op->name];
    for (const auto& [name, body] : node.bodies) count_operators(*body.program, counts);
  }
}

using Inputs = std::vector<OnnxModel::Input>;

/// None for a tensor that is undefined.
std::optional<TensorType> type_if_given(const OnnxModel::Input& input) {
  if (const auto* x = std::get_if<Tensor>(&input))
    return x->defined() ? std::optional(x->type()) : std::nullopt;
  const auto& view = std::get<MemoryView>(input);
  return TensorType{view.dtype(), std::vector<Dim>(view.sizes().begin(), view.sizes().end())};
}

Tensor as_tensor(const OnnxModel::Input& input) {
  const auto* view = std::get_if<MemoryView>(&input);
  return view != nullptr ? tensor(*view) : std::get<Tensor>(input);
}

bool has_named_sizes(const OnnxModel::Input& input) {
  const auto* x = std::get_if<Tensor>(&input);
  return x != nullptr && x->shape().is_named();
}

}  // namespace

struct Imported {
  static OnnxModel load(const std::string& where, std::string name, proto::Model parsed) {
    Linked linked = link(where, parsed);
    OnnxModel model;
    model.weights_ = take_weights(linked);
    const Program& program = linked.program;
    std::shared_ptr<detail::PlanCache> plans;
    std::optional<KeyedPlans> keyed;
    if (program.is_one_plan()) {
      const std::vector<bool> is_key =
          map_each(std::span(program.inputs).first(linked.inputs.size()),
                   [&](Slot slot) -> bool { return program.decides_shapes[slot]; });
      if (std::ranges::any_of(is_key, std::identity())) {
        keyed.emplace(is_key);
      } else {
        plans = detail::make_plan_cache();
      }
    }
    model.imported_ = std::make_shared<Imported>(Imported{
        std::move(name), public_ports(linked.inputs), public_ports(program.output_ports),
        std::move(parsed.metadata), std::move(linked.program), std::move(plans), std::move(keyed)});
    return model;
  }

  void check(const Inputs& given) const {
    if (given.size() != inputs.size())
      fail(name, "takes {} inputs ({}), but got {}", inputs.size(), names_of(inputs), given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      const auto& [port, dtype, shape] = inputs[i];
      const std::optional<TensorType> type = type_if_given(given[i]);
      if (!type) fail(name, "the input \"{}\" is missing", port);
      if (fits(inputs[i], *type)) continue;
      fail(name, "the input \"{}\" must be {}{}, but is {}", port, dtype,
           shape ? to_string(*shape) : "", *type);
    }
  }

  Tensors run(const Inputs& given, const std::vector<NamedVariable>& weights) const try {
    return plans && !detail::is_recording() ? call_plan(given, weights)
                                            : compute(map_each(given, as_tensor), weights);
  } catch (const OnnxUnsupported& error) {
    throw OnnxUnsupported(io::locate(name, error.what()));
  } catch (const Error& error) {
    const bool has_names = std::ranges::any_of(given, has_named_sizes);
    throw Error(io::locate(name, error.what()) +
                (has_names ? "; trace this model with numbers for those sizes" : ""));
  }

  Tensors call_plan(const Inputs& given, const std::vector<NamedVariable>& weights) const {
    detail::Call call(*plans, nullptr);
    for (const OnnxModel::Input& input : given)
      std::visit([&](const auto& each) { call.add(each); }, input);
    const std::span results = call.run([&](std::span<const Tensor> stand_ins) {
      return detail::Traced{compute({stand_ins.begin(), stand_ins.end()}, weights), nullptr};
    });
    return {results.begin(), results.end()};
  }

  Tensors compute(const Tensors& given, const std::vector<NamedVariable>& weights) const {
    // One snapshot serves all segments, so that a call never mixes old weights with new.
    const auto with_weights = [&](Values arguments) {
      append(arguments, snapshot(weights));
      return arguments;
    };
    const auto replay = [&](const Values& in) { return program.replay(with_weights(in)); };
    const Values arguments(given.begin(), given.end());
    const Values values = keyed   ? keyed->call(arguments, replay)
                          : plans ? replay(arguments)
                                  : program.run(with_weights(arguments));
    Tensors results = map_each(values, [](const Value& result) {
      if (!result.tensor) throw Error("an output is no tensor");
      return *result.tensor;
    });
    if (!detail::is_recording()) eval(results);
    return results;
  }

  /// How its errors begin.
  std::string name;
  std::vector<OnnxPort> inputs, outputs;
  std::map<std::string, std::string> metadata;
  Program program;
  /// If nothing cuts the program, it has one of these: the second if an input's values decide a
  /// shape. They read the variables themselves, and so can keep what they have prepared from them.
  std::shared_ptr<detail::PlanCache> plans;
  std::optional<KeyedPlans> keyed;
};

namespace {

Tensor value_of(const std::string& where, const io::TensorProto& stored) {
  return stored.value(fmt::format("{}: tensor \"{}\"", where, stored.name));
}

proto::Model parse_checked(const std::string& where, io::Bytes bytes,
                           const proto::ReadTensor& read_tensor) {
  io::refuse_lookalikes(where, io::as_text(bytes));
  if (io::is_tensor_file(io::as_text(bytes)))
    fail(where, "this file holds only tensors, and is not an ONNX model");
  return proto::parse(where, io::as_text(bytes), read_tensor);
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

bool OnnxModel::can_be_compiled() const { return imported_->plans != nullptr; }

std::vector<Tensor> OnnxModel::run(const std::vector<Tensor>& inputs) const {
  return run_borrowing({inputs.begin(), inputs.end()});
}

std::vector<Tensor> OnnxModel::run_borrowing(const std::vector<Input>& inputs) const {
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

OnnxModel load_onnx(const std::string& path) {
  const std::string where = io::locate("load_onnx", path);
  onnx::ExternalData external(where, path);
  io::InputFile file(where, path);
  const Block block = allocate_block(addressable(file.size(), where));
  const std::span bytes(block.get(), file.size());
  file.read_into(bytes);
  // The file's copy of each tensor goes at once, so that memory never holds two of them all.
  onnx::proto::Model parsed = onnx::parse_checked(where, bytes, [&](const io::TensorProto& stored) {
    if (stored.is_external) return external.read(stored);
    Tensor value = onnx::value_of(where, stored);
    os::discard_pages(stored.raw_bytes().data(), stored.raw_bytes().size());
    return value;
  });
  os::discard_pages(bytes.data(), bytes.size());
  return onnx::Imported::load(where, path, std::move(parsed));
}

OnnxModel load_onnx(std::span<const std::byte> bytes) {
  const std::string where = "load_onnx";
  const auto read = [&](const io::TensorProto& stored) {
    if (stored.is_external)
      fail(where, "tensor \"{}\" is in another file, so load the model by its path", stored.name);
    return onnx::value_of(where, stored);
  };
  return onnx::Imported::load(where, "ONNX model", onnx::parse_checked(where, bytes, read));
}

}  // namespace weft
