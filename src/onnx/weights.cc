#include "onnx/weights.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "onnx/op.h"

namespace weft::onnx {
namespace {

std::set<Slot> used_in(const Program& program) {
  std::set<Slot> used(program.outputs.begin(), program.outputs.end());
  for (const Node& node : program.nodes) {
    for (const Slot slot : node.all_inputs()) used.insert(slot);
  }
  return used;
}

/// The values that some node takes as a statistic or scale, directly or passed along.
std::set<Slot> statistics_in(const Program& program) {
  std::set<Slot> found;
  for (const Node& node : std::views::reverse(program.nodes)) {
    for (const int input : node.op->traits.frozen) {
      if (input < std::ssize(node.inputs)) found.insert(node.inputs[input]);
    }
    const std::string_view kind = node.op->name;
    const bool passes_along = kind == "Identity" || kind == "Cast";
    if (passes_along && !node.inputs.empty() && !node.outputs.empty() &&
        found.contains(node.outputs[0]))
      found.insert(node.inputs[0]);
    for (const auto& [name, body] : node.bodies) {
      const std::set<Slot> inside = statistics_in(*body.program);
      const auto captured = std::span(body.program->inputs).last(body.captures.size());
      for (std::size_t i = 0; i < captured.size(); ++i) {
        if (inside.contains(captured[i])) found.insert(body.captures[i]);
      }
    }
  }
  return found;
}

}  // namespace

std::vector<NamedVariable> take_weights(Linked& linked) {
  Program& program = linked.program;
  std::vector<bool> is_data(program.inputs.size());
  std::fill_n(is_data.begin(), linked.inputs.size(), true);
  divide_into_segments(program, is_data);
  const std::set<Slot> used = used_in(program), frozen = statistics_in(program);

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
      // A batch norm that has been spelled out is known only by PyTorch's names.
      const bool is_statistic =
          frozen.contains(slot) || name.ends_with("running_mean") || name.ends_with("running_var");
      weights.push_back({name, Variable(value, {.frozen = is_statistic})});
    }
  }
  divide_into_segments(program, std::vector<bool>(program.inputs.size(), true));
  return weights;
}

}  // namespace weft::onnx
