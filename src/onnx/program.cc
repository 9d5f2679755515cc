#include "onnx/program.h"

#include <weft/onnx.h>

#include "onnx/op.h"

namespace weft::onnx {
namespace {

Values values_at(const Values& table, const Slots& slots) {
  return map_each(slots, [&](Slot slot) { return table[slot]; });
}

Values with_values(Values table, const Slots& slots, const Values& values) {
  for (std::size_t i = 0; i < slots.size(); ++i) table[slots[i]] = values[i];
  return table;
}

void replay_node(const Node& node, Values& table) {
  Values results = node.op->apply(Op(node, table));
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kAbsent) continue;
    if (i >= results.size()) throw OnnxUnsupported(fmt::format("its output {} is not computed", i));
    std::optional<Tensor>& x = results[i].tensor;
    // Rewrites look for numbers, and an exporter often computes even those, as in sqrt(64).
    if (node.is_static && x && is_floating(x->dtype()) && x->numel() == 1 && is_known(*x))
      x = as_literal(*x);
    table[node.outputs[i]] = std::move(results[i]);
  }
}

void replay_nodes(std::span<const Node> nodes, Values& table) {
  for (const Node& node : nodes) {
    const auto in_node = [&](const Error& error) {
      return fmt::format("{} node \"{}\": {}", node.op->name, node.name, error.what());
    };
    try {
      replay_node(node, table);
    } catch (const OnnxUnsupported& error) {
      throw OnnxUnsupported(in_node(error));
    } catch (const Error& error) {
      throw Error(in_node(error));
    }
  }
}

}  // namespace

Slots Node::all_inputs() const {
  Slots all = inputs;
  for (const auto& [attribute, body] : bodies) append(all, body.captures);
  return all;
}

Values KeyedPlans::call(const Values& arguments,
                        detail::FunctionRef<Values(const Values&)> body) const {
  if (detail::is_recording()) return body(arguments);
  detail::Call call(*plans_, nullptr);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    call.add(arguments[i]);
    if (is_key_[i])
      detail::for_each_tensor(arguments[i], [&](const Tensor& x) { call.add_to_key(x.bytes()); });
  }
  const std::span<const Tensor> results = call.run([&](std::span<const Tensor> stand_ins) {
    Values inputs = detail::with_tensors(arguments, stand_ins);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_key_[i]) inputs[i] = arguments[i];
    }
    const auto outputs = std::make_shared<Values>(body(inputs));
    return detail::Traced{detail::take_tensors(*outputs), outputs};
  });
  return detail::with_tensors(*static_cast<const Values*>(call.mould()), results);
}

Values Program::replay(const Values& arguments) const {
  Values table = with_values(constants, inputs, arguments);
  replay_nodes(nodes, table);
  return values_at(table, outputs);
}

Values Program::run(const Values& arguments) const {
  Values table = with_values(constants, inputs, arguments);
  for (const Segment& segment : segments) {
    const auto own_nodes = std::span(nodes).subspan(segment.first, segment.end - segment.first);
    const auto replay_segment = [&](const Values& given) {
      table = with_values(std::move(table), segment.inputs, given);
      replay_nodes(own_nodes, table);
      return values_at(table, segment.outputs);
    };
    const Values given = values_at(table, segment.inputs);
    const Values results =
        segment.plans ? segment.plans->call(given, replay_segment) : replay_segment(given);
    // Tracing has left stand-ins in the table.
    table = with_values(std::move(table), segment.inputs, given);
    table = with_values(std::move(table), segment.outputs, results);
    for (const Slot slot : segment.expiring) table[slot] = {};
  }
  return values_at(table, outputs);
}

}  // namespace weft::onnx
