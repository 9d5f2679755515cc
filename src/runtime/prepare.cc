// A plan has one device, so a function that spans several is cut into parts that run in turn.

#include <algorithm>
#include <map>
#include <ranges>

#include "core/error.h"
#include "core/util.h"
#include "ir/print.h"
#include "runtime/devices.h"

namespace weft::runtime {
namespace {

using ir::Node;
using Placement = std::unordered_map<const Node*, const plan::Backend*>;

bool moves(const Node& node) {
  const auto* identity = std::get_if<ir::Identity>(&node.op);
  return identity != nullptr && identity->device != nullptr;
}

/// A node that was not placed goes where its result is used.
Placement place(const std::vector<Node*>& nodes) {
  Placement placement;
  for (const Node* node : std::views::reverse(nodes)) {
    const plan::Backend*& backend = placement[node];
    if (backend == nullptr || node->device != nullptr) backend = &backend_of(node->device);
    for (const Tensor& x : node->inputs)
      placement.emplace(&Node::of(x), moves(*node) ? &default_backend() : placement[node]);
  }
  return placement;
}

/// The function with no output that is just an input, so that each passes through some part.
ir::Function without_bare_inputs(ir::Function function) {
  for (Tensor& y : function.outputs) {
    if (ir::made_by<ir::Input>(y) != nullptr) y = ir::emit(ir::Identity{false}, {y});
  }
  return function;
}

std::vector<Node*> computed_nodes(const ir::Function& function) {
  std::vector<Node*> nodes = ir::sorted_nodes(function.outputs);
  std::erase_if(nodes, [](const Node* node) { return ir::is<ir::Input>(node->op); });
  return nodes;
}

class Parts final : public plan::Executable {
 public:
  Parts(const ir::Function& function, const plan::Interface& interface)
      : input_layouts_(interface.input_layouts),
        memory_budget_(interface.memory_budget),
        externals_(function.inputs.size() + function.outputs.size()) {
    for (int i = 0; i < std::ssize(function.inputs); ++i) slots_[ir::id_of(function.inputs[i])] = i;
    const std::vector<Node*> nodes = computed_nodes(function);
    const Placement placement = place(nodes);
    for (auto first = nodes.begin(); first != nodes.end();) {
      const plan::Backend* backend = placement.at(*first);
      const auto last = std::find_if(
          first, nodes.end(), [&](const Node* node) { return placement.at(node) != backend; });
      add_part({first, last}, used_by({last, nodes.end()}, function.outputs), *backend);
      first = last;
    }
    // The last parts only copy, so no output is written until nothing can fail.
    std::map<const plan::Backend*, std::vector<int>> outputs_on;
    for (int i = 0; i < std::ssize(function.outputs); ++i)
      outputs_on[placement.at(&Node::of(function.outputs[i]))].push_back(i);
    for (const auto& [backend, outputs] : outputs_on)
      add_copies(function, interface, outputs, *backend);
  }

  std::int64_t memory_bytes(int threads) const override {
    std::int64_t most = 0;
    for (const Part& part : parts_) most = std::max(most, part.executable->memory_bytes(threads));
    return most;
  }

  bool is_on_host() const override {
    return std::ranges::all_of(parts_, [](const Part& part) { return part.backend->is_on_host(); });
  }

  void run(std::span<const External> externals, std::byte* memory, int threads) const override {
    const std::vector<Buffer> passed = map_each(passed_bytes_, allocate_buffer);
    std::vector<External> slots(externals.begin(), externals.end());
    append(slots, passed);
    for (const Part& part : parts_) {
      part.executable->run(map_each(part.operands, [&](int slot) { return slots[slot]; }), memory,
                           threads);
      if (part.can_fail) part.backend->synchronize();
    }
  }

 private:
  struct Part {
    const plan::Backend* backend;
    bool can_fail;
    /// Slots count through the caller's operands, and then the values that pass between parts.
    std::vector<int> operands = {};
    std::unique_ptr<plan::Executable> executable = nullptr;
  };

  static std::map<ir::ValueId, Tensor> used_by(std::span<Node* const> nodes,
                                               const std::vector<Tensor>& outputs) {
    std::map<ir::ValueId, Tensor> used;
    for (const Tensor& y : outputs) used[ir::id_of(y)] = y;
    for (const Node* node : nodes) {
      for (const Tensor& x : node->inputs) used[ir::id_of(x)] = x;
    }
    return used;
  }

  /// x as the part knows it. If it comes from outside, it becomes an input.
  Tensor take_in(const Tensor& x, std::map<ir::ValueId, Tensor>& known, ir::Function& function,
                 plan::Interface& interface, Part& part) const {
    Tensor& own = known[ir::id_of(x)];
    if (own.defined()) return own;
    const int slot = part.operands.emplace_back(slots_.at(ir::id_of(x)));
    if (input_layouts_.contains(slot))
      interface.input_layouts[static_cast<int>(function.inputs.size())] = input_layouts_.at(slot);
    return own = function.inputs.emplace_back(ir::input_like(x.type()));
  }

  void add_part(std::span<Node* const> nodes, const std::map<ir::ValueId, Tensor>& used_later,
                const plan::Backend& backend) {
    Part& part = parts_.emplace_back(Part{&backend, true});
    ir::Function function;
    plan::Interface interface{.memory_budget = memory_budget_};
    std::map<ir::ValueId, Tensor> known;
    std::vector<int> outputs;
    for (Node* node : nodes) {
      const ir::InPhase phase(node->phase);
      std::vector<Tensor> inputs = map_each(node->inputs, [&](const Tensor& x) {
        return take_in(x, known, function, interface, part);
      });
      const std::vector<Tensor> results =
          moves(*node) ? inputs : ir::emit_all(node->op, std::move(inputs));
      for (int i = 0; i < std::ssize(node->types); ++i) {
        const ir::ValueId id = ir::id_of(node->output(i));
        known[id] = results[i];
        if (!used_later.contains(id)) continue;
        function.outputs.push_back(results[i]);
        outputs.push_back(slots_[id] = static_cast<int>(externals_ + passed_bytes_.size()));
        passed_bytes_.push_back(ir::bytes_in(node->types[i]));
      }
    }
    append(part.operands, outputs);
    part.executable = prepare_on(backend, function, interface);
  }

  void add_copies(const ir::Function& whole, const plan::Interface& whole_interface,
                  const std::vector<int>& outputs, const plan::Backend& backend) {
    Part& part = parts_.emplace_back(Part{&backend, false});
    ir::Function function;
    plan::Interface interface;
    std::map<ir::ValueId, Tensor> known;
    for (const int i : outputs) {
      if (whole_interface.output_layouts.contains(i)) {
        interface.output_layouts[static_cast<int>(function.outputs.size())] =
            whole_interface.output_layouts.at(i);
      }
      function.outputs.push_back(take_in(whole.outputs[i], known, function, interface, part));
    }
    for (const int i : outputs) part.operands.push_back(static_cast<int>(whole.inputs.size()) + i);
    part.executable = prepare_on(backend, function, interface);
  }

  std::map<int, Layout> input_layouts_;
  std::optional<std::uint64_t> memory_budget_;
  std::size_t externals_;
  std::map<ir::ValueId, int> slots_;
  std::vector<Part> parts_;
  std::vector<std::size_t> passed_bytes_;
};

}  // namespace

std::unique_ptr<plan::Executable> prepare(const ir::Function& function,
                                          const plan::Interface& interface) {
  const Blame blameless(nullptr);
  const ir::Unlogged unlogged;
  if (std::ranges::none_of(ir::sorted_nodes(function.outputs), &Node::device))
    return prepare_on(default_backend(), function, interface);

  // Inputs come to a plan's device by themselves, so moving one needs no part.
  const ir::Function whole = without_bare_inputs(function);
  const std::vector<Node*> nodes = computed_nodes(whole);
  const Placement placement = place(nodes);
  const plan::Backend* const backend = placement.at(nodes[0]);
  if (std::ranges::all_of(nodes, [&](const Node* node) { return placement.at(node) == backend; }))
    return prepare_on(*backend, function, interface);
  return std::make_unique<Parts>(whole, interface);
}

}  // namespace weft::runtime
