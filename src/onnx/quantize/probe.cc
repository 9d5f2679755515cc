#include "onnx/quantize/probe.h"

#include "core/util.h"
#include "onnx/weights.h"

namespace weft::onnx {

Probe::Probe(const std::string& where, proto::Model model, const std::vector<std::string>& names) {
  // A port must have a dtype, but nothing holds an output to it.
  model.graph.outputs =
      map_each(names, [](const std::string& name) { return proto::Port{name, DType::f32}; });
  Linked linked = link(where, model);
  weights_ = take_weights(linked);
  program_ = std::move(linked.program);
}

Tensors Probe::operator()(const Tensors& inputs) const {
  Values arguments(inputs.begin(), inputs.end());
  append(arguments, snapshot(weights_));
  return map_each(program_.run(arguments), [](const Value& value) { return value.tensor.value(); });
}

}  // namespace weft::onnx
