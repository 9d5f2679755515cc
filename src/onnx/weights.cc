#include "onnx/weights.h"

#include <algorithm>
#include <set>

#include "onnx/op.h"

namespace weft::onnx {
namespace {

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

}  // namespace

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

}  // namespace weft::onnx
